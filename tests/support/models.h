#pragma once

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>

#include <memory>

#include "data/base/random.h"
#include "data/batching.h"
#include "onmt/model/factory/make_model.h"
#include "onmt/ops/dispatch.h"
#include "onmt/train/step/step_options.h"
#include "tests/support/tensors.h"

// Small models and random pairs for tests. Header-only, since the support library does not link
// LibTorch.
namespace onmt::test {

inline constexpr TokenId kVocabularySize = 23;

inline ModelSpec small_model_options() {
  return {.hidden_size = 24,
          .absolute_positions = true,
          .attention = {.heads = 3, .has_bias = true, .has_output_bias = true},
          .feed_forward = {.width = 40, .has_bias = true}};
}

// With every trait of the published ones.
inline ModelSpec language_model_options(std::int64_t width = 24) {
  return {.encoder_layers = 0,
          .hidden_size = width,
          .share_embeddings = true,
          .attention = {.heads = 6,
                        .head_width = width / 4,
                        .rotary = RotarySpec{.width = width / 4,
                                             .scaling = RotaryScaling::llama3,
                                             .factor = 4,
                                             .original_positions = 16},
                        .qk_norm = true,
                        .key_heads = 2,
                        .window = 5,
                        .first_windowed_layer = 1},
          .norm = {.kind = NormKind::rms},
          .feed_forward = {.width = 2 * width, .activation = Activation::gated_swish}};
}

// Between them they have every part that the small Transformer lacks.
inline std::vector<ModelSpec> other_model_options(std::int64_t width = 24) {
  const auto rnn = [&](RnnSpec options) {
    options.embedding_sizes = {width / 2, width};
    return ModelSpec{.hidden_size = width, .rnn = options};
  };
  return {rnn({}),
          rnn({.cell = RnnCell::gru,
               .is_bidirectional = true,
               .has_bridge = true,
               .attention = GlobalAttention::mlp}),
          {.hidden_size = width,
           .attention = {.heads = 2, .max_relative_position = 3},
           .norm = {.kind = NormKind::rms},
           .feed_forward = {.width = 2 * width, .activation = Activation::gated_gelu}},
          {.hidden_size = width,
           .attention = {.heads = 2, .rotary = RotarySpec{.width = width / 2}},
           .feed_forward = {.width = 2 * width, .activation = Activation::swish}},
          // As T5 is.
          {.hidden_size = width,
           .scales_output = true,
           .output_bias = false,
           .attention = {.heads = 3,
                         .head_width = width / 6,
                         .is_scaled = false,
                         .max_relative_position = 6,
                         .buckets = 8},
           .norm = {.kind = NormKind::rms},
           .feed_forward = {.width = 2 * width, .activation = Activation::gated_gelu_tanh}},
          // As a student is.
          {.hidden_size = width,
           .absolute_positions = true,
           .attention = {.heads = 2},
           .feed_forward = {.width = 2 * width},
           .decoder_cell = DecoderCell::ssru},
          // As BART is.
          {.hidden_size = width,
           .absolute_positions = true,
           .position_kind = PositionKind::learned,
           .scales_embeddings = false,
           .embedding_norm = true,
           .attention = {.heads = 2},
           .norm = {.position = NormPosition::post},
           .feed_forward = {.width = 2 * width, .activation = Activation::gelu}},
          language_model_options(width)};
}

inline PassMemory small_pass_memory() {
  return {.model = small_model_options(),
          .target_vocabulary = kVocabularySize,
          .footprint = ops::choose_backend(at::kCPU, at::kFloat).footprint};
}

inline constexpr LossOptions kLossWithDropout{
    .dropout = {.residual = 0.2, .attention = 0.1, .activation = 0.3},
    .label_smoothing = 0.1,
    .normalization = BatchUnit::tokens};

// Every parameter is random, gains and biases too, so that none can be ignored unnoticed.
inline std::unique_ptr<Model> random_model(const ModelSpec& options = small_model_options(),
                                           at::ScalarType type = at::kFloat,
                                           TokenId vocabulary = kVocabularySize,
                                           std::uint64_t seed = 1,
                                           const TuningOptions& tuning = {}) {
  auto model = make_model(options, BothSides<TokenId>{vocabulary, vocabulary}, type);
  make_trainable(*model, tuning);
  const WeightSource drawn = initial_weights({.method = InitMethod::uniform, .spread = 0.3}, seed);
  model->parameters().fill([&](const ops::Parameter& parameter, const at::Tensor& values) {
    const at::Tensor wide = at::empty(values.sizes());
    drawn(parameter, wide);
    if (parameter.row_scales.defined()) {
      parameter.row_scales.copy_(wide.abs().amax(1).reciprocal().mul(127));
      wide.mul_(parameter.row_scales.unsqueeze(1)).round_();
    }
    values.copy_(wide);
  });
  Random random(seed);
  for (const ops::Parameter& parameter : model->parameters().all()) {
    if (parameter.value.dim() != 1) continue;
    auto values = parameter.value.accessor<float, 1>();
    for (std::int64_t index = 0; index < values.size(0); ++index) {
      values[index] += static_cast<float>((random.uniform() - 0.5) / 2);
    }
  }
  return model;
}

inline std::vector<TokenId> random_tokens(Random& random, std::size_t count,
                                          TokenId vocabulary = kVocabularySize) {
  std::vector<TokenId> tokens(count);
  for (TokenId& token : tokens)
    token = 4 + static_cast<TokenId>(random.below(static_cast<std::uint64_t>(vocabulary - 4)));
  return tokens;
}

inline EncodedPairs random_pairs(std::size_t count) {
  Random random(count);
  EncodedPairs pairs;
  for (std::size_t pair = 0; pair < count; ++pair) {
    const auto source = random_tokens(random, 1 + random.below(9));
    pairs.add({.source = source, .target = random_tokens(random, 1 + random.below(9))});
  }
  return pairs;
}

// All gradients as one vector.
inline at::Tensor flat_gradients(const Model& model) {
  std::vector<at::Tensor> gradients;
  for (const ops::Parameter& parameter : model.parameters().all()) {
    if (parameter.trains()) gradients.push_back(parameter.gradient.flatten());
  }
  return at::cat(gradients);
}

}  // namespace onmt::test
