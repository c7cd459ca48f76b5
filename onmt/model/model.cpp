#include "onmt/model/model.h"

#include <cmath>

#include "onmt/model/adapters.h"
#include "onmt/ops/embedding.h"
#include "onmt/ops/residual.h"

namespace onmt {

std::string stack_name(Side side) {
  return side == Side::source ? "encoder" : "decoder";
}

Model::Model(const ModelSpec& options, BothSides<TokenId> vocabulary_sizes,
             at::ScalarType compute_type, at::Device device)
    : options_(options), parameters_(compute_type, device) {
  const auto table = [&](const std::string& owner, Side side) {
    return parameters_.add(owner + "embeddings.weight", ParameterRole::embedding,
                           {vocabulary_sizes[side], options.embedding_size(side)});
  };
  tables_.source = table(options.share_embeddings ? "" : "encoder.", Side::source);
  tables_.target = options.share_embeddings ? tables_.source : table("decoder.", Side::target);
  for (const Side side : kSides) {
    const std::int64_t width = options.embedding_size(side);
    positions_.try_emplace(width, width, options.sinusoid_order, device);
  }
  output_.weight = options.tie_output
                       ? tables_.target
                       : parameters_.add("generator.weight", ParameterRole::embedding,
                                         {vocabulary_sizes.target, options.hidden_size});
  if (options.output_bias) {
    output_.bias =
        parameters_.add("generator.bias", ParameterRole::bias, {vocabulary_sizes.target});
  }
}

void Model::load_packed(at::ScalarType type,
                        const std::function<void(const ops::Parameter&)>& read) {
  parameters_.load_packed(type, read, output_.weight, options_.tie_output);
}

at::Tensor Model::embed(Side side, const Sequences& sequences,
                        const SequenceDropout& dropout) const {
  const float scale = options_.sinusoidal_positions
                          ? std::sqrt(static_cast<float>(options_.embedding_size(side)))
                          : 1;
  const std::vector<ops::Adapter>& adapters = tables_[side]->adapters;
  if (adapters.empty()) return embed_without_adapter(side, sequences, scale, dropout.residual(0));
  return ops::drop_out(embed_without_adapter(side, sequences, scale, {})
                           .add(adapted_rows(adapters[0], sequences.ids, scale)),
                       dropout.residual(0));
}

at::Tensor Model::embed_without_adapter(Side side, const Sequences& sequences, float scale,
                                        const ops::Dropout& dropout) const {
  ops::EmbeddingTables tables{.tokens = tables_[side], .token_scale = scale};
  if (!options_.sinusoidal_positions)
    return ops::embed(sequences.ids, sequences.positions, tables, dropout);
  const std::int64_t width = options_.embedding_size(side);
  const auto lookup = positions_.at(width).look_up(sequences.positions);
  tables.positions = lookup.table;
  if (lookup.first == 0) return ops::embed(sequences.ids, sequences.positions, tables, dropout);
  return ops::embed(sequences.ids, lookup.rows_of(sequences.positions), tables, dropout);
}

}  // namespace onmt
