#include "onmt/model/lora/lora.h"

#include <ATen/ops/cat.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <set>

#include "data/base/errors.h"
#include "onmt/ops/ops.h"
#include "onmt/runtime/block_pool.h"

namespace onmt {
namespace {

// Where a LayerMatrix lies, and the name that its adapter gets.
struct MatrixPlace {
  LayerMatrix matrix;
  std::string_view parameter;
  std::string_view adapter;
  std::int64_t index = 0;  // Among the matrices that the parameter stacks.
};

constexpr auto kMatrixPlaces = std::to_array<MatrixPlace>({
    {LayerMatrix::query, "self_attention.query_key_value", "self_attention.query", 0},
    {LayerMatrix::keys, "self_attention.query_key_value", "self_attention.key", 1},
    {LayerMatrix::values, "self_attention.query_key_value", "self_attention.value", 2},
    {LayerMatrix::output, "self_attention.output", "self_attention.output"},
    {LayerMatrix::query, "cross_attention.query", "cross_attention.query"},
    {LayerMatrix::keys, "cross_attention.key_value", "cross_attention.key", 0},
    {LayerMatrix::values, "cross_attention.key_value", "cross_attention.value", 1},
    {LayerMatrix::output, "cross_attention.output", "cross_attention.output"},
    {LayerMatrix::inner, "feed_forward.inner", "feed_forward.inner"},
    {LayerMatrix::outer, "feed_forward.outer", "feed_forward.outer"},
    {LayerMatrix::up_projection, "feed_forward.factor", "feed_forward.factor"},
});

struct WeightRows {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

// Those of the `index`-th matrix that the weight stacks.
WeightRows rows_of_matrix(const ModelSpec& spec, const ops::Parameter& weight, std::int64_t index) {
  if (weight.role != ParameterRole::query_key_value || spec.heads_per_key() == 1) {
    const std::int64_t count = weight.value.size(0) / weight.stacked;
    return {.first = index * count, .count = count};
  }
  if (index == 0) return {.count = spec.attention_width()};
  return {.first = spec.attention_width() + ((index - 1) * spec.key_width()),
          .count = spec.key_width()};
}

// Adds {name}.lora_down and {name}.lora_up, for those rows of the weight.
void add_adapter(ParameterSet& parameters, const ops::Parameter& weight, const std::string& name,
                 WeightRows rows, ParameterRole down_role, const LoraOptions& lora) {
  // Beyond the dropout sites of any model's layers.
  constexpr std::uint32_t kFirstSite = 1U << 24U;
  const auto site = kFirstSite + static_cast<std::uint32_t>(parameters.all().size());
  parameters.attach(
      weight,
      {.down = parameters.add(name + ".lora_down", down_role, {lora.rank, weight.value.size(1)}),
       .up = parameters.add(name + ".lora_up", ParameterRole::adapter_up, {rows.count, lora.rank}),
       .first_row = rows.first,
       .scale = lora.alpha / static_cast<double>(lora.rank),
       .dropout = lora.dropout,
       .site = site});
}

void adapt_matrices(Model& model, std::span<const ops::Parameter* const> chosen,
                    const LoraOptions& lora) {
  std::set<LayerMatrix> unused(lora.matrices.begin(), lora.matrices.end());
  for (const ops::Parameter* weight : chosen) {
    for (const auto& [matrix, parameter, adapter, index] : kMatrixPlaces) {
      const std::string ending = fmt::format(".{}.weight", parameter);
      if (!weight->name.ends_with(ending) || std::ranges::count(lora.matrices, matrix) == 0)
        continue;
      const std::string layer = weight->name.substr(0, weight->name.size() - ending.size());
      add_adapter(model.parameters(), *weight, fmt::format("{}.{}", layer, adapter),
                  rows_of_matrix(model.spec(), *weight, index), ParameterRole::adapter_down, lora);
      unused.erase(matrix);
    }
  }
  if (unused.empty()) return;
  throw UsageError(fmt::format("lora_layers: this model has no {} that is not frozen",
                               name_of(*unused.begin())));
}

}  // namespace

void add_adapters(Model& model, std::span<const ops::Parameter* const> chosen,
                  const LoraOptions& lora) {
  adapt_matrices(model, chosen, lora);
  if (!lora.adapts_embeddings) return;
  bool has_found = false;
  for (const ops::Parameter* table : chosen) {
    if (table != &model.embeddings(Side::source) && table != &model.embeddings(Side::target))
      continue;
    add_adapter(model.parameters(), *table, table->name.substr(0, table->name.rfind('.')),
                {.count = table->value.size(0)}, ParameterRole::adapter_basis, lora);
    has_found = true;
  }
  if (!has_found)
    throw UsageError("lora_embedding: freeze or train_only leaves out the embeddings");
}

at::Tensor adapted_linear(const at::Tensor& input, const ops::Linear& layer,
                          const SequenceDropout& dropout) {
  const std::vector<ops::Adapter>& adapters = layer.weight->adapters;
  if (adapters.empty()) return ops::linear(input, layer);
  const at::Tensor cast = input.to(layer.compute_type()).contiguous();
  // The result is cut at both ends of each adapter's columns.
  const at::Tensor whole = ops::linear(cast, layer);
  std::set<std::int64_t> cuts{0, whole.size(1)};
  for (const ops::Adapter& adapter : adapters)
    cuts.insert({adapter.first_row, adapter.first_row + adapter.up->value.size(0)});
  std::vector<std::int64_t> sizes(cuts.size());
  std::adjacent_difference(cuts.begin(), cuts.end(), sizes.begin());
  std::vector<at::Tensor> parts{whole};
  if (cuts.size() > 2) parts = whole.split_with_sizes(at::IntArrayRef(sizes).slice(1), 1);
  for (const ops::Adapter& adapter : adapters) {
    const ops::Dropout mask = dropout.with_rate(adapter.dropout, adapter.site);
    const at::Tensor kept = mask.is_active() ? ops::drop_out(input.to(at::kFloat), mask) : cast;
    at::Tensor& part =
        parts[static_cast<std::size_t>(std::distance(cuts.begin(), cuts.find(adapter.first_row)))];
    part =
        part.add(ops::linear(ops::linear(kept, {.weight = adapter.down}), {.weight = adapter.up}),
                 adapter.scale);
  }
  return parts.size() == 1 ? parts[0] : at::cat(parts, 1);
}

std::uint64_t adapter_bytes(const PassMemory& pass, LayerMatrix matrix, std::uint64_t rows,
                            std::uint64_t input_bytes) {
  if (!pass.lora || std::ranges::count(pass.lora->matrices, matrix) == 0) return 0;
  const std::uint64_t low_rank =
      BlockPool::rounded(rows * static_cast<std::uint64_t>(pass.lora->rank) * pass.element());
  if (pass.lora->dropout == 0) return low_rank;
  const std::uint64_t mask = pass.footprint.stores_masks ? input_bytes / pass.element() : 0;
  return low_rank + input_bytes + mask;
}

}  // namespace onmt
