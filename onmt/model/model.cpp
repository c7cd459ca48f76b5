#include "onmt/model/model.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <vector>

#include "onmt/log/log.h"
#include "onmt/ops/ops.h"

namespace onmt {
namespace {

// What the LoRA adapter of an embedding table adds to its rows `ids`: [ids, width], fp32.
at::Tensor adapted_rows(const ops::Adapter& adapter, const std::vector<TokenId>& ids, float scale) {
  const ops::EmbeddingTables table{.tokens = adapter.up,
                                   .token_scale = scale * static_cast<float>(adapter.scale)};
  return ops::embed(ids, std::vector<std::int32_t>(ids.size()), table, {})
      .mm(ops::tracked_value(*adapter.down));
}

// A position past the table gets its last row, so that a long sentence cannot end a run.
at::Tensor learned_rows(const ops::Parameter& table, const std::vector<std::int32_t>& positions) {
  const auto last = static_cast<std::int32_t>(table.value.size(0) - 1);
  if (std::ranges::max(positions) <= last)
    return ops::embed(positions, positions, {.tokens = &table}, {});
  static std::once_flag warned;
  std::call_once(warned, [&] {
    log::warning(
        "A sentence is longer than the {} positions that the model has learned; its later tokens "
        "share the last one",
        last + 1);
  });
  std::vector<std::int32_t> rows = positions;
  for (std::int32_t& row : rows) row = std::min(row, last);
  return ops::embed(rows, rows, {.tokens = &table}, {});
}

}  // namespace

std::string stack_name(Side side) {
  return side == Side::source ? "encoder" : "decoder";
}

Model::Model(const ModelSpec& spec, BothSides<TokenId> vocabulary_sizes,
             at::ScalarType compute_type, at::Device device)
    : spec_(spec), parameters_(compute_type, device) {
  parameters_.defer_memory();
  const auto table = [&](const std::string& owner, Side side) {
    const bool is_tied = spec.tie_output && (spec.share_embeddings || side == Side::target);
    return parameters_.add(owner + "embeddings.weight",
                           is_tied ? ParameterRole::tied_embedding : ParameterRole::embedding,
                           {vocabulary_sizes[side], spec.embedding_size(side)});
  };
  tables_.source = table(spec.share_embeddings ? "" : "encoder.", Side::source);
  tables_.target = spec.share_embeddings ? tables_.source : table("decoder.", Side::target);
  for (const Side side : spec.stacks()) {
    const std::int64_t width = spec.embedding_size(side);
    if (spec.has_sinusoids())
      positions_.try_emplace(width, width, spec.position_kind, device, 10000, spec.first_position);
    if (spec.learns_positions()) {
      learned_positions_[side] =
          parameters_.add(stack_name(side) + ".positions.weight", ParameterRole::table,
                          {spec.learned_positions, width});
    }
    if (spec.embedding_norm) {
      embedding_norms_[side] =
          parameters_.add_norm(stack_name(side) + ".embedding_norm", width, spec.norm.kind);
    }
  }
  output_.weight = spec.tie_output
                       ? tables_.target
                       : parameters_.add("generator.weight", ParameterRole::output_embedding,
                                         {vocabulary_sizes.target, spec.hidden_size});
  if (spec.output_bias) {
    output_.bias =
        parameters_.add("generator.bias", ParameterRole::bias, {vocabulary_sizes.target});
  }
}

void Model::choose_trained(const std::function<bool(const ops::Parameter&)>& trains,
                           at::ScalarType frozen_type) {
  parameters_.make_trainable(trains, frozen_type);
  const auto trains_under = [&](const std::string& prefix) {
    return std::ranges::any_of(parameters_.all(), [&](const ops::Parameter& parameter) {
      return parameter.trains() && parameter.name.starts_with(prefix);
    });
  };
  bool is_reached = false;  // Whether the backward pass comes down this far.
  for (const Side side : kSides) {
    is_reached = is_reached || tables_[side]->trains() || !tables_[side]->adapters.empty() ||
                 ops::trains(learned_positions_[side]) ||
                 trains_under(stack_name(side) + ".embedding_norm.") ||
                 trains_under(stack_name(side) + ".position_biases.");
    std::int64_t& idle = idle_layers_[side] = 0;
    while (!is_reached && idle < spec_.layers(side) &&
           !trains_under(fmt::format("{}.layers.{}.", stack_name(side), idle)))
      ++idle;
    is_reached = is_reached || trains_under(stack_name(side) + '.');
  }
}

at::Tensor Model::embed(Side side, const Sequences& sequences,
                        const SequenceDropout& dropout) const {
  const float scale = spec_.absolute_positions && spec_.scales_embeddings
                          ? std::sqrt(static_cast<float>(spec_.embedding_size(side)))
                          : 1;
  const std::vector<ops::Adapter>& adapters = tables_[side]->adapters;
  if (adapters.empty() && !spec_.learns_positions() && !spec_.embedding_norm)
    return embed_without_adapter(side, sequences, scale, dropout.residual(0));
  at::Tensor sum = embed_without_adapter(side, sequences, scale, {});
  if (!adapters.empty()) sum = sum.add(adapted_rows(adapters[0], sequences.ids, scale));
  if (spec_.learns_positions())
    sum = ops::add_residual(sum, learned_rows(*learned_positions_[side], sequences.positions), {});
  if (spec_.embedding_norm)
    sum = ops::layer_norm(sum, embedding_norms_[side], spec_.norm.epsilon, at::kFloat);
  return ops::drop_out(sum, dropout.residual(0));
}

at::Tensor Model::embed_without_adapter(Side side, const Sequences& sequences, float scale,
                                        const ops::Dropout& dropout) const {
  ops::EmbeddingTables tables{.tokens = tables_[side], .token_scale = scale};
  if (!spec_.has_sinusoids())
    return ops::embed(sequences.ids, sequences.positions, tables, dropout);
  const auto lookup = positions_.at(spec_.embedding_size(side)).look_up(sequences.positions);
  tables.positions = lookup.table;
  return ops::embed(sequences.ids, lookup.rows.empty() ? sequences.positions : lookup.rows, tables,
                    dropout);
}

}  // namespace onmt
