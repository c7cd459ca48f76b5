// The part of Model that chooses what trains.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "data/base/errors.h"
#include "onmt/model/model.h"
#include "onmt/model/name_pattern.h"

namespace onmt {
namespace {

// Where a LayerMatrix lies: the `index`-th of `count` that are stacked in a parameter.
struct Place {
  LayerMatrix matrix;
  std::string_view parameter;
  std::string_view adapter;
  std::int64_t index = 0;
  std::int64_t count = 1;
};

constexpr auto kPlaces = std::to_array<Place>({
    {LayerMatrix::query, "self_attention.query_key_value", "self_attention.query", 0, 3},
    {LayerMatrix::keys, "self_attention.query_key_value", "self_attention.key", 1, 3},
    {LayerMatrix::values, "self_attention.query_key_value", "self_attention.value", 2, 3},
    {LayerMatrix::output, "self_attention.output", "self_attention.output"},
    {LayerMatrix::query, "cross_attention.query", "cross_attention.query"},
    {LayerMatrix::keys, "cross_attention.key_value", "cross_attention.key", 0, 2},
    {LayerMatrix::values, "cross_attention.key_value", "cross_attention.value", 1, 2},
    {LayerMatrix::output, "cross_attention.output", "cross_attention.output"},
    {LayerMatrix::inner, "feed_forward.inner", "feed_forward.inner"},
    {LayerMatrix::outer, "feed_forward.outer", "feed_forward.outer"},
    {LayerMatrix::factor, "feed_forward.factor", "feed_forward.factor"},
});

bool matches_any(const Tokens& patterns, const std::string& name) {
  return std::ranges::any_of(patterns,
                             [&](const auto& pattern) { return matches_pattern(pattern, name); });
}

void require_matches(std::string_view key, const Tokens& patterns, const ParameterSet& parameters) {
  Tokens names;
  for (const ops::Parameter& parameter : parameters.all()) names.push_back(parameter.name);
  for (const std::string& pattern : patterns) {
    if (std::ranges::any_of(names,
                            [&](const auto& name) { return matches_pattern(pattern, name); }))
      continue;
    throw UsageError(fmt::format("{}: '{:.80}' matches no parameter. This model has {}", key,
                                 pattern, summarize_names(names)));
  }
}

void adapt_matrices(ParameterSet& parameters, std::span<const ops::Parameter* const> chosen,
                    const LoraOptions& lora) {
  std::set<LayerMatrix> unused(lora.matrices.begin(), lora.matrices.end());
  for (const ops::Parameter* weight : chosen) {
    for (const auto& [matrix, parameter, adapter, index, count] : kPlaces) {
      const std::string ending = fmt::format(".{}.weight", parameter);
      if (!weight->name.ends_with(ending) || std::ranges::count(lora.matrices, matrix) == 0)
        continue;
      const std::string layer = weight->name.substr(0, weight->name.size() - ending.size());
      const std::int64_t rows = weight->value.size(0) / count;
      parameters.add_adapter(*weight, fmt::format("{}.{}", layer, adapter), index * rows, rows,
                             lora);
      unused.erase(matrix);
    }
  }
  if (unused.empty()) return;
  throw UsageError(fmt::format("lora_layers: this model has no {} that is not frozen",
                               name_of(*unused.begin())));
}

}  // namespace

bool Model::is_chosen(const ops::Parameter& parameter, const TuningOptions& tuning) const {
  for (const Side side : kSides) {
    const bool is_table = &parameter == tables_[side];
    if (is_table ? tuning.frozen_embeddings[side]
                 : tuning.frozen_stacks[side] && parameter.name.starts_with(stack_name(side)))
      return false;
  }
  return !matches_any(tuning.freeze, parameter.name) &&
         (tuning.train_only.empty() || matches_any(tuning.train_only, parameter.name));
}

void Model::make_trainable(const TuningOptions& tuning) {
  require_matches("freeze", tuning.freeze, parameters_);
  require_matches("train_only", tuning.train_only, parameters_);
  std::vector<const ops::Parameter*> chosen;
  for (const ops::Parameter& parameter : parameters_.all()) {
    if (is_chosen(parameter, tuning)) chosen.push_back(&parameter);
  }
  if (tuning.lora) {
    adapt_matrices(parameters_, chosen, *tuning.lora);
    const std::size_t adapted = parameters_.all().size();
    for (const ops::Parameter* table : chosen) {
      if (!tuning.lora->adapts_embeddings || (table != tables_.source && table != tables_.target))
        continue;
      parameters_.add_adapter(*table, table->name.substr(0, table->name.rfind('.')), 0,
                              table->value.size(0), *tuning.lora);
    }
    if (tuning.lora->adapts_embeddings && parameters_.all().size() == adapted)
      throw UsageError("lora_embedding: freeze or train_only leaves out the embeddings");
  }
  parameters_.make_trainable([&](const ops::Parameter& parameter) {
    return tuning.lora ? parameters_.is_of_adapter(parameter)
                       : std::ranges::count(chosen, &parameter) > 0;
  });
  count_idle_layers();
}

void Model::count_idle_layers() {
  const auto trains_any = [&](const std::string& pattern) {
    return std::ranges::any_of(parameters_.all(), [&](const ops::Parameter& parameter) {
      return parameter.trains() && matches_pattern(pattern, parameter.name);
    });
  };
  bool is_reached = false;  // By the backward pass.
  for (const Side side : kSides) {
    is_reached = is_reached || tables_[side]->trains() || !tables_[side]->adapters.empty();
    const std::int64_t layers =
        side == Side::source ? options_.encoder_layers : options_.decoder_layers;
    std::int64_t& idle = idle_layers_[side] = 0;
    while (!is_reached && idle < layers &&
           !trains_any(fmt::format("{}.layers.{}", stack_name(side), idle)))
      ++idle;
    is_reached = is_reached || trains_any(stack_name(side));
  }
}

}  // namespace onmt
