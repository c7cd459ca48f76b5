#include <catch2/generators/catch_generators.hpp>
#include <cmath>

#include "onmt/train/training_run.h"
#include "tests/ops/test_device.h"
#include "tests/support/checks.h"
#include "tests/support/models.h"
#include "tests/support/recipes.h"
#include "tests/support/searches.h"

namespace onmt::test {
namespace {

std::unique_ptr<Model> copy_to_device(const Model& model, const ModelSpec& options,
                                      at::ScalarType type = at::kFloat) {
  auto copy = make_model(options, BothSides<TokenId>{kVocabularySize, kVocabularySize}, type,
                         test_device());
  make_trainable(*copy);
  auto original = model.parameters().all().begin();
  for (const ops::Parameter& parameter : copy->parameters().all()) {
    parameter.value.copy_((original++)->value);
    parameter.refresh_compute_weight();
  }
  return copy;
}

constexpr LossOptions kPlainLoss{.normalization = BatchUnit::tokens};

at::Tensor gradients_of(const Model& model, const EncodedPairs& pairs, MicroBatcher& micro_batcher,
                        const LossOptions& loss = kPlainLoss, std::int64_t step = 1) {
  model.parameters().zero_gradients();
  accumulate_gradients(model, {&pairs, 1}, {}, micro_batcher, loss, {.step = step});
  return flat_gradients(model).cpu();
}

// A small run that changes no file but its shards.
struct SmallRun {
  static TrainOptions options_from(const std::string& flags) {
    Recipe recipe = parse_yaml(Command::train, R"(data:
  a: {path_src: a.src, path_tgt: a.tgt}
  valid: {path_src: a.src, path_tgt: a.tgt}
save_data: d
preset: transformer-tiny
layers: 1
hidden_size: 16
transformer_ff: 16
batch_size: 256
accum_count: 2
warmup_steps: 2
max_grad_norm: 0.1
seed: 1
)",
                               flags);
    return train_options(recipe);
  }

  SmallRun(const std::string& flags, const Device& device, const char* checkpoint = nullptr)
      : options(options_from(flags)),
        training(options, start_at(checkpoint), budget, device, ranks) {}

  [[nodiscard]] RunStart start_at(const char* checkpoint) const {
    RunStart start{.data = prepare_new_run(options.data), .state = RunState::start(1)};
    if (checkpoint != nullptr) start.state = RunState::read(start.checkpoint.emplace(checkpoint));
    return start;
  }

  double validation_loss() {
    return training.validator.score(training.validation_sets.at(0)).cross_entropy();
  }

  TrainOptions options;
  MemoryBudget budget{std::nullopt};
  Ranks ranks;
  TrainingRun training;
  Learner& learner = training.learner;
};

struct WithCorpus : ScratchFolder {
  WithCorpus() { write_numbered_corpus("a", 90); }
};

constexpr const char* kNoDropout = " -dropout 0 -attention_dropout 0 -activation_dropout 0 ";

TEST_CASE("on a device, the RNNs and the variants have the CPU's gradients", "[device]") {
  const EncodedPairs pairs = random_pairs(20);
  MicroBatcher micro_batcher(small_pass_memory());
  for (const ModelSpec& options : other_model_options()) {
    INFO(options.summary());
    const auto model = random_model(options);
    const at::Tensor expected = gradients_of(*model, pairs, micro_batcher);
    const auto copy = copy_to_device(*model, options, at::kBFloat16);
    CHECK(relative_error(gradients_of(*copy, pairs, micro_batcher), expected) < 0.15);
    take_device_waits();
    accumulate_gradients(*copy, {&pairs, 1}, {}, micro_batcher, kLossWithDropout, {});
    CHECK(take_device_waits() == 0);
  }
}

TEST_CASE("on a device, the whole model's gradients are the CPU's", "[device]") {
  ModelSpec options = small_model_options();
  options.hidden_size = GENERATE(24, 30);
  options.share_embeddings = options.tie_output = GENERATE(true, false);
  options.norm.position = options.tie_output ? NormPosition::pre : NormPosition::post;
  const auto model = random_model(options);
  const EncodedPairs pairs = random_pairs(40);
  MicroBatcher micro_batcher(small_pass_memory());
  const at::Tensor expected = gradients_of(*model, pairs, micro_batcher);
  for (const auto& [type, tolerance] :
       {std::pair{at::kFloat, 1e-4}, {at::kHalf, 0.05}, {at::kBFloat16, 0.15}}) {
    CAPTURE(type);
    CHECK(relative_error(gradients_of(*copy_to_device(*model, options, type), pairs, micro_batcher),
                         expected) < tolerance);
  }
}

TEST_CASE("on a device, dropout follows the step and repeats when a layer is recomputed",
          "[device]") {
  const auto model = copy_to_device(*random_model(), small_model_options());
  const EncodedPairs pair = random_pairs(1);
  MicroBatcher micro_batcher(small_pass_memory());
  const at::Tensor kept = gradients_of(*model, pair, micro_batcher, kLossWithDropout);
  CHECK(relative_error(gradients_of(*model, pair, micro_batcher, kLossWithDropout, 2), kept) > 0.1);
  micro_batcher.lower_micro_batch_bytes(1);
  REQUIRE(micro_batcher.split({&pair, 1}, /*trains=*/true).fitting.at(0).kind ==
          PassKind::recomputing);
  CHECK(relative_error(gradients_of(*model, pair, micro_batcher, kLossWithDropout), kept) < 1e-5);
}

TEST_CASE("a step recovers from the device's out-of-memory error", "[device]") {
  const auto on_cpu = random_model();
  const auto model = copy_to_device(*on_cpu, small_model_options());
  // A card's allocator works in segments of up to 20 MiB.
  const std::size_t scale = test_device().is_cuda() ? 64 : 1;
  const EncodedPairs pairs = random_pairs(200 * scale);
  MicroBatcher micro_batcher(small_pass_memory());
  const at::Tensor expected = gradients_of(*on_cpu, pairs, micro_batcher);
  gradients_of(*model, random_pairs(2), micro_batcher);
  model->parameters().zero_gradients();
  limit_test_device(scale << 20U);
  const PassResult result =
      accumulate_gradients(*model, {&pairs, 1}, {}, micro_batcher, kPlainLoss, {});
  unlimit_test_device();
  CHECK(result.counts.retries > 0);
  CHECK(result.counts.skipped_pairs == 0);
  CHECK(relative_error(flat_gradients(*model).cpu(), expected) < 1e-3);
}

TEST_CASE("on a device, beam search finds the CPU's translations", "[device]") {
  const auto on_cpu = random_model();
  Random random(1);
  std::vector<Ids> sources;
  for (const std::size_t length : {1U, 7U, 3U, 4U})
    sources.push_back(random_tokens(random, length));
  const SearchOptions options = GENERATE(
      SearchOptions{.beam_size = 3, .min_length = 5, .blocked_ngram = 2, .repetition_penalty = 1.5},
      SearchOptions{.beam_size = 2, .sampling = SamplingOptions{.top_k = 4}});
  const auto expected = search(*on_cpu, sources, options);
  const auto found = search(*copy_to_device(*on_cpu, small_model_options()), sources, options);
  for (std::size_t sentence = 0; sentence < sources.size(); ++sentence) {
    CHECK(found[sentence].tokens == expected[sentence].tokens);
    CHECK(std::abs(found[sentence].score - expected[sentence].score) < 1e-4);
  }
}

TEST_CASE_METHOD(WithCorpus, "a run moves to a device and back, and goes on as it would have",
                 "[device]") {
  const std::string flags = std::string(kNoDropout) + GENERATE("", "-optim sgd -learning_rate 0.5");
  SmallRun unmoved(flags, {});
  const char* checkpoint = nullptr;
  for (const c10::Device place : {test_device(), c10::Device(at::kCPU), test_device()}) {
    SmallRun moved(flags, {.place = place}, std::exchange(checkpoint, "moved"));
    moved.training.probe_memory();
    for (int step = 0; step < 2; ++step) {
      const StepOutcome expected = unmoved.learner.take_step();
      const StepOutcome found = moved.learner.take_step();
      CHECK(std::abs(found.totals.cross_entropy() - expected.totals.cross_entropy()) < 1e-4);
      CHECK(std::abs((found.gradient_norm / expected.gradient_norm) - 1) < 1e-3);
    }
    CHECK(std::abs(moved.validation_loss() - unmoved.validation_loss()) < 1e-4);
    write_tensor_file(checkpoint, moved.training.checkpoint());
  }
}

TEST_CASE_METHOD(WithCorpus, "loading a checkpoint takes no more of a device than a fresh start") {
  const auto starts_within = [](std::uint64_t room, const char* checkpoint) {
    limit_test_device(room);
    const auto error = error_of<c10::OutOfMemoryError>(
        [&] { const SmallRun run("", {.place = test_device()}, checkpoint); });
    unlimit_test_device();
    return error == "(nothing was thrown)";
  };
  SmallRun saved("", {});
  saved.learner.take_step();
  write_tensor_file("saved", saved.training.checkpoint());
  // Weights, Adam's two moments, and the gradients.
  const ParameterSet& parameters = saved.learner.model().parameters();
  const auto needed = (3 * sizeof(float) * static_cast<std::uint64_t>(parameters.element_count())) +
                      parameters.gradients().nbytes();
  CHECK_FALSE(starts_within(needed - 1, nullptr));
  CHECK(starts_within(needed, "saved"));
}

TEST_CASE_METHOD(WithCorpus, "a step waits for the device once") {
  const at::ScalarType type = GENERATE(at::kFloat, at::kBFloat16);
  SmallRun run("-attention_dropout 0.1", {.place = test_device(), .compute_type = type});
  take_device_waits();
  for (int step = 0; step < 2; ++step) {
    const StepOutcome outcome = run.learner.take_step();
    CHECK(outcome.totals.micro_batches == 2);
    CHECK(outcome.result == StepResult::updated);
    CHECK(take_device_waits() == 1);
  }
}

TEST_CASE_METHOD(WithCorpus, "no optimizer waits for the device") {
  for (const OptimizerRow& row : kOptimizers) {
    INFO(row.info.name);
    SmallRun run("-learning_rate 0.01 -optim " + std::string(row.info.name),
                 {.place = test_device()});
    take_device_waits();
    CHECK(run.learner.take_step().result == StepResult::updated);
    CHECK(take_device_waits() == 1);
  }
}

TEST_CASE_METHOD(WithCorpus, "every optimizer resumes exactly, also when rows go by token") {
  const bool updates_vocabulary = GENERATE(false, true);
  for (const OptimizerRow& row : kOptimizers) {
    INFO(row.info.name);
    SmallRun unbroken("-learning_rate 0.01 -optim " + std::string(row.info.name), {});
    for (int step = 0; step < 2; ++step) unbroken.learner.take_step();
    write_tensor_file("saved", unbroken.training.checkpoint());
    RunStart start = unbroken.start_at("saved");
    if (updates_vocabulary) start.former_vocabularies = start.data.tokenization.vocabularies;
    TrainingRun resumed(unbroken.options, std::move(start), unbroken.budget, {}, unbroken.ranks);
    for (int step = 0; step < 2; ++step) {
      unbroken.learner.take_step();
      resumed.learner.take_step();
    }
    auto expected = unbroken.learner.model().parameters().all().begin();
    for (const ops::Parameter& parameter : resumed.learner.model().parameters().all())
      CHECK(parameter.value.equal((expected++)->value));
  }
}

TEST_CASE_METHOD(WithCorpus, "in fp16 a step that overflows is repeated at a lower scale",
                 "[device]") {
  const c10::Device place = GENERATE(c10::Device(at::kCPU), test_device());
  const StepOutcome expected = SmallRun(kNoDropout, {}).learner.take_step();
  SmallRun run(kNoDropout, {.place = place, .compute_type = at::kHalf});
  LossScale& scale = run.training.state.loss_scale;
  scale.value = 0x1p24;
  const StepOutcome found = run.learner.take_step();
  CHECK(found.result == StepResult::updated);
  CHECK(found.loss_scale < 0x1p24);
  CHECK(found.loss_scale > 0x1p10);
  CHECK(std::abs((found.gradient_norm / expected.gradient_norm) - 1) < 0.01);

  scale = {.value = 4, .updates = LossScale::kUpdatesPerDoubling - 1};
  CHECK(run.learner.take_step().loss_scale == 4);
  write_tensor_file("saved", run.training.checkpoint());
  CHECK(RunState::read(TensorFile("saved")).loss_scale.value == 8);

  // No scale helps a loss that is not finite.
  run.learner.model().output_layer().weight->compute_weight.fill_(NAN);
  CHECK(run.learner.take_step().result == StepResult::not_finite);
  CHECK(scale.value == 8);
}

}  // namespace
}  // namespace onmt::test
