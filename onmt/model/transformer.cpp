#include "onmt/model/transformer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "onmt/ops/embedding.h"
#include "onmt/ops/layer_norm.h"
#include "onmt/ops/recompute.h"

namespace onmt {
namespace {

// `memory` is undefined for the encoder.
at::Tensor run_layers(const std::vector<Layer>& layers, at::Tensor stream, const at::Tensor& memory,
                      LayerContext context, bool recomputes) {
  const auto shared = std::make_shared<const LayerContext>(std::move(context));
  for (const Layer& layer : layers) {
    const auto run = [&layer, shared](const ops::Operands& inputs) {
      return layer.forward(inputs[0], *shared,
                           inputs[1].defined() ? layer.project_source(inputs[1]) : at::Tensor());
    };
    stream = recomputes ? ops::recomputed({stream, memory}, run) : run({stream, memory});
  }
  return stream;
}

}  // namespace

Transformer::Transformer(const ModelOptions& options, BothSides<TokenId> vocabulary_sizes,
                         at::ScalarType operand_type, at::Device device)
    : options_(options),
      parameters_(operand_type, device),
      positions_(options.hidden_size, device) {
  const auto table = [&](const char* name, TokenId size) {
    return parameters_.add(name, ParameterRole::embedding, {size, options.hidden_size});
  };
  const bool shared = options.share_embeddings;
  encoder_ = make_stack(
      table(shared ? "embeddings.weight" : "encoder.embeddings.weight", vocabulary_sizes.source),
      /*is_decoder=*/false);
  decoder_ = make_stack(
      shared ? encoder_.embeddings : table("decoder.embeddings.weight", vocabulary_sizes.target),
      /*is_decoder=*/true);
  output_.weight =
      options.tie_output ? decoder_.embeddings : table("generator.weight", vocabulary_sizes.target);
  if (options.output_bias) {
    output_.bias =
        parameters_.add("generator.bias", ParameterRole::bias, {vocabulary_sizes.target});
  }
}

Transformer::Stack Transformer::make_stack(const ops::Parameter* embeddings, bool is_decoder) {
  const std::string name = is_decoder ? "decoder" : "encoder";
  const std::int64_t layers = is_decoder ? options_.decoder_layers : options_.encoder_layers;
  Stack stack{.embeddings = embeddings};
  for (std::uint32_t index = 0; std::cmp_less(index, layers); ++index) {
    stack.layers.emplace_back(parameters_, fmt::format("{}.layers.{}", name, index), index,
                              options_, is_decoder);
  }
  if (options_.pre_norm)
    stack.final_norm = parameters_.add_norm(name + ".norm", options_.hidden_size);
  return stack;
}

at::Tensor Transformer::embed(const Stack& stack, const Sequences& sequences,
                              const SequenceDropout& dropout) const {
  ops::EmbeddingTables tables{.tokens = stack.embeddings};
  if (!options_.sinusoidal_positions) {
    return ops::embed(sequences.ids, sequences.positions, tables, dropout.residual(0));
  }
  const auto [table, rows] = positions_.look_up(sequences.positions);
  tables.token_scale = std::sqrt(static_cast<float>(options_.hidden_size));
  tables.positions = table;
  return ops::embed(sequences.ids, rows, tables, dropout.residual(0));
}

at::Tensor Transformer::finish(const Stack& stack, const at::Tensor& stream) const {
  if (!stack.final_norm) return stream;
  return ops::layer_norm(stream, *stack.final_norm, options_.norm_epsilon,
                         parameters_.operand_type());
}

ops::AttentionLayout Transformer::layout(std::span<const ops::RowRange> queries,
                                         std::span<const ops::RowRange> keys,
                                         bool is_causal) const {
  ops::AttentionLayout result{.heads = static_cast<std::size_t>(options_.heads),
                              .is_causal = is_causal};
  for (std::size_t group = 0; group < queries.size(); ++group) {
    result.groups.push_back({.queries = queries[group], .keys = keys[group]});
  }
  return result;
}

Memory Transformer::encode(const Sequences& source, const SequenceDropout& dropout,
                           bool recomputes) const {
  const at::Tensor stream = run_layers(
      encoder_.layers, embed(encoder_, source, dropout), {},
      {.self = layout(source.ranges, source.ranges, /*is_causal=*/false), .dropout = dropout},
      recomputes);
  return {.states = finish(encoder_, stream), .ranges = source.ranges};
}

at::Tensor Transformer::decode(const Sequences& target, const Memory& memory,
                               const SequenceDropout& dropout, bool recomputes) const {
  const at::Tensor stream =
      run_layers(decoder_.layers, embed(decoder_, target, dropout), memory.states,
                 {.self = layout(target.ranges, target.ranges, /*is_causal=*/true),
                  .cross = layout(target.ranges, memory.ranges, /*is_causal=*/false),
                  .dropout = dropout},
                 recomputes);
  return finish(decoder_, stream);
}

std::vector<LayerCache> Transformer::start_caches(const Memory& memory) const {
  std::vector<LayerCache> caches;
  caches.reserve(decoder_.layers.size());
  for (const Layer& layer : decoder_.layers) {
    caches.push_back({.source_key_values = layer.project_source(memory.states)});
  }
  return caches;
}

at::Tensor Transformer::decode_next(const std::vector<TokenId>& tokens,
                                    std::vector<ops::AttentionGroup> sentences,
                                    std::vector<LayerCache>& caches) const {
  const at::Tensor& earlier = caches[0].own_key_values;
  const auto position = static_cast<std::int32_t>(earlier.defined() ? earlier.size(1) : 0);
  const auto heads = static_cast<std::size_t>(options_.heads);
  const std::size_t length = static_cast<std::size_t>(position) + 1;
  LayerContext context{.self = {.heads = heads},
                       .cross = {.groups = std::move(sentences), .heads = heads}};
  for (std::size_t row = 0; row < tokens.size(); ++row) {
    context.self.groups.push_back(
        {.queries = {.begin = row, .count = 1}, .keys = {.begin = row * length, .count = length}});
  }
  at::Tensor stream =
      embed(decoder_, {.ids = tokens, .positions = std::vector(tokens.size(), position)}, {});
  for (std::size_t index = 0; index < caches.size(); ++index) {
    LayerCache& cache = caches[index];
    stream = decoder_.layers[index].forward(stream, context, cache.source_key_values,
                                            &cache.own_key_values);
  }
  return finish(decoder_, stream);
}

}  // namespace onmt
