#include "onmt/model/model.h"

#include <cmath>

#include "onmt/ops/embedding.h"

namespace onmt {

std::string stack_name(Side side) {
  return side == Side::source ? "encoder" : "decoder";
}

Model::Model(const ModelOptions& options, BothSides<TokenId> vocabulary_sizes,
             at::ScalarType operand_type, at::Device device)
    : options_(options), parameters_(operand_type, device) {
  const auto table = [&](const std::string& owner, Side side) {
    return parameters_.add(owner + "embeddings.weight", ParameterRole::embedding,
                           {vocabulary_sizes[side], options.embedding_size(side)});
  };
  tables_.source = table(options.share_embeddings ? "" : "encoder.", Side::source);
  tables_.target = options.share_embeddings ? tables_.source : table("decoder.", Side::target);
  output_.weight = options.tie_output
                       ? tables_.target
                       : parameters_.add("generator.weight", ParameterRole::embedding,
                                         {vocabulary_sizes.target, options.hidden_size});
  if (options.output_bias) {
    output_.bias =
        parameters_.add("generator.bias", ParameterRole::bias, {vocabulary_sizes.target});
  }
}

void Model::make_trainable(const FrozenParts& frozen) {
  parameters_.make_trainable([&](const ops::Parameter& parameter) {
    for (const Side side : kSides) {
      if (&parameter == tables_[side]) return !frozen.embeddings[side];
      if (parameter.name.starts_with(stack_name(side))) return !frozen.stacks[side];
    }
    return true;
  });
}

void Model::load_packed(at::ScalarType type,
                        const std::function<void(const ops::Parameter&)>& read) {
  parameters_.load_packed(type, read, output_.weight, options_.tie_output);
}

at::Tensor Model::embed(Side side, const Sequences& sequences,
                        const SequenceDropout& dropout) const {
  ops::EmbeddingTables tables{.tokens = tables_[side]};
  if (!options_.sinusoidal_positions)
    return ops::embed(sequences.ids, sequences.positions, tables, dropout.residual(0));
  const std::int64_t width = options_.embedding_size(side);
  SinusoidalPositions& positions =
      positions_.try_emplace(width, width, options_.sinusoid_order, parameters_.device())
          .first->second;
  const auto [table, rows] = positions.look_up(sequences.positions);
  tables.token_scale = std::sqrt(static_cast<float>(width));
  tables.positions = table;
  return ops::embed(sequences.ids, rows, tables, dropout.residual(0));
}

}  // namespace onmt
