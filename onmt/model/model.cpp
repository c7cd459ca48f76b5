#include "onmt/model/model.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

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

}  // namespace

std::string stack_name(Side side) {
  return side == Side::source ? "encoder" : "decoder";
}

Model::Model(const ModelSpec& spec, BothSides<TokenId> vocabulary_sizes,
             at::ScalarType compute_type, at::Device device)
    : spec_(spec), parameters_(compute_type, device) {
  const auto table = [&](const std::string& owner, Side side) {
    const bool is_tied = spec.tie_output && (spec.share_embeddings || side == Side::target);
    return parameters_.add(owner + "embeddings.weight",
                           is_tied ? ParameterRole::tied_embedding : ParameterRole::embedding,
                           {vocabulary_sizes[side], spec.embedding_size(side)});
  };
  tables_.source = table(spec.share_embeddings ? "" : "encoder.", Side::source);
  tables_.target = spec.share_embeddings ? tables_.source : table("decoder.", Side::target);
  for (const Side side : kSides) {
    const std::int64_t width = spec.embedding_size(side);
    positions_.try_emplace(width, width, spec.sinusoid_order, device);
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

void Model::choose_trained(const std::function<bool(const ops::Parameter&)>& trains) {
  parameters_.make_trainable(trains);
  const auto trains_under = [&](const std::string& prefix) {
    return std::ranges::any_of(parameters_.all(), [&](const ops::Parameter& parameter) {
      return parameter.trains() && parameter.name.starts_with(prefix);
    });
  };
  bool is_reached = false;  // Whether the backward pass comes down this far.
  for (const Side side : kSides) {
    is_reached = is_reached || tables_[side]->trains() || !tables_[side]->adapters.empty();
    std::int64_t& idle = idle_layers_[side] = 0;
    while (!is_reached && idle < spec_.layers(side) &&
           !trains_under(fmt::format("{}.layers.{}.", stack_name(side), idle)))
      ++idle;
    is_reached = is_reached || trains_under(stack_name(side) + '.');
  }
}

at::Tensor Model::embed(Side side, const Sequences& sequences,
                        const SequenceDropout& dropout) const {
  const float scale =
      spec_.sinusoidal_positions ? std::sqrt(static_cast<float>(spec_.embedding_size(side))) : 1;
  const std::vector<ops::Adapter>& adapters = tables_[side]->adapters;
  if (adapters.empty()) return embed_without_adapter(side, sequences, scale, dropout.residual(0));
  return ops::drop_out(embed_without_adapter(side, sequences, scale, {})
                           .add(adapted_rows(adapters[0], sequences.ids, scale)),
                       dropout.residual(0));
}

at::Tensor Model::embed_without_adapter(Side side, const Sequences& sequences, float scale,
                                        const ops::Dropout& dropout) const {
  ops::EmbeddingTables tables{.tokens = tables_[side], .token_scale = scale};
  if (!spec_.sinusoidal_positions)
    return ops::embed(sequences.ids, sequences.positions, tables, dropout);
  const auto lookup = positions_.at(spec_.embedding_size(side)).look_up(sequences.positions);
  tables.positions = lookup.table;
  return ops::embed(sequences.ids, lookup.rows.empty() ? sequences.positions : lookup.rows, tables,
                    dropout);
}

}  // namespace onmt
