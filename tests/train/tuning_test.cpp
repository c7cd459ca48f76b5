#include <ATen/Context.h>
#include <c10/core/GradMode.h>

#include <catch2/generators/catch_generators.hpp>

#include "data/base/errors.h"
#include "onmt/model/factory/make_model.h"
#include "onmt/ops/dispatch.h"
#include "onmt/ops/ops.h"
#include "onmt/train/step/step.h"
#include "tests/support/checks.h"
#include "tests/support/models.h"

namespace onmt::test {
namespace {

constexpr LossOptions kLossWithoutDropout{.normalization = BatchUnit::tokens};

std::unique_ptr<Model> tuned_model(const TuningOptions& tuning,
                                   const ModelSpec& options = small_model_options()) {
  auto model = random_model(options, at::kFloat, kVocabularySize, 1, tuning);
  at::manual_seed(1);
  for (const ops::Parameter& parameter : model->parameters().all()) {
    if (parameter.name.ends_with("lora_up")) parameter.value.normal_(0, 0.1);
  }
  return model;
}

double take_gradients(const Model& model, Recomputation recomputation = Recomputation::never,
                      const LossOptions& loss = kLossWithDropout) {
  const EncodedPairs pairs = random_pairs(5);
  MicroBatcher micro_batcher(small_pass_memory(), recomputation);
  model.parameters().zero_gradients();
  return accumulate_gradients(model, {&pairs, 1}, {}, micro_batcher, loss, {.seed = 1, .step = 1})
      .totals()
      .cross_entropy();
}

const ops::Parameter& named(const Model& model, const std::string& name) {
  return *std::ranges::find(model.parameters().all(), name, &ops::Parameter::name);
}

TEST_CASE("a pattern matches whole parts at the start of a name") {
  const std::string name = "decoder.layers.10.cross_attention.norm.bias";
  for (const char* pattern : {"decoder", "decoder.layers.9-11", "*.layers.*.*_attention", "**.norm",
                              "**.decoder.**.bias", "decoder.layers.10.cross_attention.norm.bias"})
    CHECK(matches_pattern(pattern, name));
  for (const char* pattern : {"dec", "layers", "decoder.layers.1", "decoder.layers.0-9",
                              "decoder.layers.11-9", "*.norm", "", "decoder."})
    CHECK_FALSE(matches_pattern(pattern, name));
}

TEST_CASE("a pattern that matches nothing is refused, with the names that exist") {
  CHECK_THROWS_WITH(tuned_model({.freeze = {"encoder", "decoder.layers.2-5"}}),
                    ContainsSubstring("'decoder.layers.2-5' matches no parameter") &&
                        ContainsSubstring(" decoder.layers.0-1.feed_forward.inner,"));
  CHECK_THROWS_WITH(tuned_model({.lora = LoraOptions{.matrices = {LayerMatrix::up_projection}}}),
                    ContainsSubstring("no w_3"));
}

TEST_CASE("what trains gets the gradients of full training, with or without recomputation") {
  struct Case {
    TuningOptions tuning;
    BothSides<std::int64_t> idle;
    std::size_t tensors;
  };
  const auto [tuning, idle, tensors] =
      GENERATE(Case{{.train_only = {"decoder.layers.1"}}, {2, 1}, 20},
               Case{{.freeze = {"**.bias"}, .train_only = {"encoder.layers.1-1"}}, {1, 0}, 6},
               Case{{.train_only = {"encoder.norm"}}, {2, 0}, 2},
               Case{{.train_only = {"decoder.embeddings"}}, {2, 0}, 1},
               Case{{.train_only = {"generator"}}, {2, 2}, 2});
  const auto whole = random_model();
  take_gradients(*whole);
  const auto model = tuned_model(tuning);
  CHECK(model->idle_layers() == idle);
  take_gradients(*model, GENERATE(Recomputation::never, Recomputation::always));
  std::size_t trained = 0;
  for (const ops::Parameter& parameter : model->parameters().all()) {
    if (!parameter.trains()) continue;
    INFO(parameter.name);
    ++trained;
    CHECK(relative_error(parameter.gradient, named(*whole, parameter.name).gradient) < 1e-5);
  }
  CHECK(trained == tensors);
}

TEST_CASE("narrow frozen weights act as fp32 ones of the same values, in less memory") {
  using enum FrozenPrecision;
  const auto [precision, type] =
      GENERATE(table<FrozenPrecision, at::ScalarType>({{bf16, at::kFloat},
                                                       {fp16, at::kFloat},
                                                       {int8, at::kFloat},
                                                       {bf16, at::kBFloat16},
                                                       {int8, at::kBFloat16}}));
  ModelSpec options = GENERATE(small_model_options(), other_model_options()[4]);
  // One ReLU that bf16's rounding tips over changes so few tokens' gradients by several percent.
  if (type != at::kFloat && options.output_bias) options.feed_forward.activation = Activation::gelu;
  const auto scope = GENERATE(false, true) ? std::make_unique<ops::ReferenceOpsScope>() : nullptr;
  // The vocabulary takes several slices, in the loss and in the output layer.
  constexpr TokenId kTokens = 50000;
  TuningOptions tuning{
      .train_only = {"**.norm", options.output_bias ? "**.bias" : "**.position_biases"}};
  const auto exact = random_model(options, at::kFloat, kTokens, 1, tuning);
  const auto wide = random_model(options, type, kTokens, 1, tuning);
  tuning.frozen_precision = precision;
  const auto narrow = random_model(options, type, kTokens, 1, tuning);
  for (const auto& model : {exact.get(), wide.get()}) {
    model->parameters().fill([&](const ops::Parameter& parameter, const at::Tensor& values) {
      const ops::Parameter& own = named(*narrow, parameter.name);
      values.copy_(own.value);
      if (own.row_scales.defined()) values.div_(own.row_scales.unsqueeze(1));
    });
  }
  CHECK(3 * narrow->parameters().value_bytes() < 2 * wide->parameters().value_bytes());
  const double tolerance = type == at::kFloat ? 1e-5 : 3e-2;
  for (const auto& model : {exact.get(), wide.get(), narrow.get()}) take_gradients(*model);
  // In bf16 the two round at different places, so each is compared with fp32.
  const auto error = [&](const Model& model) {
    return relative_error(flat_gradients(model), flat_gradients(*exact));
  };
  CAPTURE(precision, type, options.output_bias, scope != nullptr);
  CHECK(error(*narrow) < (type == at::kFloat ? tolerance : 2 * error(*wide)));
  const c10::NoGradGuard no_gradients;
  const at::Tensor hidden = wide->embeddings(Side::source).value.narrow(0, 0, 3);
  CHECK(relative_error(ops::linear(hidden, narrow->output_layer()),
                       ops::linear(hidden, wide->output_layer())) < tolerance);
}

TEST_CASE("adapters act as if they were added to their weights, and get the gradients of that") {
  const ModelSpec options = GENERATE(small_model_options(), other_model_options()[2]);
  using enum LayerMatrix;
  LoraOptions lora{.matrices = {query, values, output, inner, outer},
                   .adapts_embeddings = true,
                   .rank = 3,
                   .alpha = 6};
  if (options.feed_forward.is_gated()) lora.matrices = {keys, up_projection};
  const auto scope = GENERATE(false, true) ? std::make_unique<ops::ReferenceOpsScope>() : nullptr;
  const auto model = tuned_model({.lora = lora}, options);
  const auto merged = random_model(options);
  for (const ops::Parameter& weight : model->parameters().all()) {
    for (const ops::Adapter& adapter : weight.adapters) {
      named(*merged, weight.name)
          .value.narrow(0, adapter.first_row, adapter.up->value.size(0))
          .add_(adapter.up->value.mm(adapter.down->value), 2);
    }
  }
  CHECK(std::abs(take_gradients(*model) - take_gradients(*merged)) < 1e-5);
  for (const ops::Parameter& weight : model->parameters().all()) {
    INFO(weight.name);
    CHECK(weight.trains() == (weight.name.find("lora") != std::string::npos));
    for (const auto& adapter : weight.adapters) {
      const at::Tensor of_rows =
          named(*merged, weight.name)
              .gradient.narrow(0, adapter.first_row, adapter.up->value.size(0))
              .mul(2);
      CHECK(relative_error(adapter.up->gradient, of_rows.mm(adapter.down->value.t())) < 1e-4);
      CHECK(relative_error(adapter.down->gradient, adapter.up->value.t().mm(of_rows)) < 1e-4);
    }
  }
}

TEST_CASE("an adapter's dropout acts in training, and recomputation repeats it") {
  using enum LayerMatrix;
  LoraOptions lora{.matrices = {keys, values, outer}};
  const double without =
      take_gradients(*tuned_model({.lora = lora}), Recomputation::never, kLossWithoutDropout);
  lora.dropout = 0.5;
  const auto model = tuned_model({.lora = lora});
  CHECK(std::abs(take_gradients(*model, Recomputation::never, kLossWithoutDropout) - without) >
        1e-5);
  const at::Tensor kept = flat_gradients(*model);
  take_gradients(*model, Recomputation::always, kLossWithoutDropout);
  CHECK(relative_error(flat_gradients(*model), kept) < 1e-6);
}

TEST_CASE("activation_checkpointing decides whether a pair that does not fit is recomputed") {
  EncodedPairs pairs;
  Random random(1);
  pairs.add({.source = random_tokens(random, 2000), .target = random_tokens(random, 2000)});
  const auto kind_within = [&](Recomputation recomputation, std::uint64_t room) {
    MicroBatcher micro_batcher(small_pass_memory(), recomputation);
    micro_batcher.set_room(room);
    const MicroBatches split = micro_batcher.split({&pairs, 1}, /*trains=*/true);
    return split.fitting.empty() ? std::nullopt : std::optional(split.fitting[0].kind);
  };
  const std::uint64_t room =
      pass_bytes(small_pass_memory(), MicroBatchShape().with(pairs[0]), PassKind::training);
  CHECK(kind_within(Recomputation::when_needed, room) == PassKind::training);
  CHECK(kind_within(Recomputation::when_needed, room - 1) == PassKind::recomputing);
  CHECK(kind_within(Recomputation::always, room) == PassKind::recomputing);
  CHECK_FALSE(kind_within(Recomputation::never, room - 1).has_value());
}

}  // namespace
}  // namespace onmt::test
