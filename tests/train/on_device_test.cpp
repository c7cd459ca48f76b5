#include <catch2/generators/catch_generators.hpp>
#include <cmath>

#include "onmt/ops/cuda/backend.h"
#include "tests/device/test_device.h"
#include "tests/support/checks.h"
#include "tests/support/models.h"
#include "tests/support/recipes.h"
#include "tests/support/searches.h"
#include "tests/train/small_run.h"

namespace onmt::test {
namespace {

constexpr LossOptions kPlainLoss{.normalization = BatchUnit::tokens};

at::Tensor gradients_of(const Model& model, const EncodedPairs& pairs, MicroBatcher& micro_batcher,
                        const LossOptions& loss = kPlainLoss, std::int64_t step = 1) {
  model.parameters().zero_gradients();
  accumulate_gradients(model, {&pairs, 1}, {}, micro_batcher, loss, {.step = step});
  return flat_gradients(model).cpu();
}

constexpr const char* kNoDropout = " -dropout 0 -attention_dropout 0 -activation_dropout 0 ";

TEST_CASE("on a device, the RNNs and the variants have the CPU's gradients", "[device]") {
  const EncodedPairs pairs = random_pairs(20);
  MicroBatcher micro_batcher(small_pass_memory());
  for (const ModelSpec& options : other_model_options()) {
    INFO(options.summary());
    const auto model = random_model(options);
    const at::Tensor expected = gradients_of(*model, pairs, micro_batcher);
    const auto copy = copy_to_device(*model, options, test_device_16_bit_type());
    CHECK(relative_error(gradients_of(*copy, pairs, micro_batcher), expected) < 0.15);
    take_device_waits();
    accumulate_gradients(*copy, {&pairs, 1}, {}, micro_batcher, kLossWithDropout, {});
    CHECK(take_device_waits() == 0);
  }
}

TEST_CASE("on a device, the whole model's gradients are the CPU's", "[device]") {
  const WithGpuBackend backend(GENERATE(ops::cuda::make_backend(), ops::Backend{}));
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
    if (!test_device_has(type)) continue;
    CAPTURE(type);
    CHECK(relative_error(gradients_of(*copy_to_device(*model, options, type), pairs, micro_batcher),
                         expected) < tolerance);
  }
}

TEST_CASE("on a device, every kind of model has the CPU's gradients with dropout", "[device]") {
  const EncodedPairs pairs = random_pairs(20);
  MicroBatcher micro_batcher(small_pass_memory());
  std::vector<ModelSpec> models = other_model_options();
  // Relative positions and windows go to LibTorch's attention, which draws masks of its own.
  for (ModelSpec& options : models)
    options.attention.max_relative_position = options.attention.window = 0;
  models.emplace_back(small_model_options()).norm.position = NormPosition::post;
  models.emplace_back(small_model_options()).attention.qk_norm = true;
  for (const ModelSpec& options : models) {
    INFO(options.summary());
    const auto model = random_model(options);
    CHECK(relative_error(gradients_of(*copy_to_device(*model, options), pairs, micro_batcher,
                                      kLossWithDropout),
                         gradients_of(*model, pairs, micro_batcher, kLossWithDropout)) < 1e-4);
  }
}

TEST_CASE_METHOD(WithCorpus,
                 "a Transformer trains on a device with the CPU's losses, dropout on, and then has "
                 "its translations",
                 "[device]") {
  const std::string flags = "-layers 2 -dropout 0.2 -attention_dropout 0.1 -activation_dropout 0.1";
  SmallRun on_cpu(flags, {});
  SmallRun on_device(flags, {.place = test_device()});
  const double untrained = on_device.validation_loss();
  for (int step = 0; step < 20; ++step) {
    CAPTURE(step);
    CHECK(std::abs(on_device.learner.take_step().totals.cross_entropy() -
                   on_cpu.learner.take_step().totals.cross_entropy()) < 1e-3);
  }
  CHECK(on_device.validation_loss() < untrained - 0.1);

  const std::vector<Ids> sources{{4}, {9, 5, 6, 20}, {7, 7, 30, 12, 8, 11}};
  const SearchOptions options{.beam_size = 5, .min_length = 6};
  const auto expected = search(on_cpu.learner.model(), sources, options);
  const auto found = search(on_device.learner.model(), sources, options);
  for (std::size_t sentence = 0; sentence < sources.size(); ++sentence)
    CHECK(found[sentence].tokens == expected[sentence].tokens);
}

TEST_CASE("a device joins a step's batches as far as they fit, and not across a share's ends") {
  PassMemory memory = small_pass_memory();
  const auto sizes_of = [](const MicroBatcher& micro_batcher, PairRange share = {},
                           std::size_t second_length = 3) {
    std::vector<EncodedPairs> batches(4);
    for (std::size_t index = 0; index < 40; ++index) {
      const Ids tokens(index == 10 ? second_length : 3, 5);
      batches[index / 10].add({.source = tokens, .target = tokens});
    }
    std::vector<std::size_t> sizes;
    for (const EncodedPairs& batch : micro_batcher.join(batches, share))
      sizes.push_back(batch.size());
    return sizes;
  };
  using Sizes = std::vector<std::size_t>;
  CHECK(sizes_of(MicroBatcher(memory)) == Sizes{10, 10, 10, 10});
  memory.footprint = ops::choose_backend(test_device(), at::kFloat).footprint;
  MicroBatcher micro_batcher(memory);
  CHECK(sizes_of(micro_batcher) == Sizes{40});
  CHECK(sizes_of(micro_batcher, {.begin = 10, .end = 30}) == Sizes{10, 20, 10});
  // A long sentence would have the others padded to its length.
  CHECK(sizes_of(micro_batcher, {}, /*second_length=*/200) == Sizes{10, 10, 20});
  micro_batcher.lower_micro_batch_bytes(pass_bytes(memory,
                                                   {.source_rows = 90,
                                                    .target_rows = 120,
                                                    .pairs = 30,
                                                    .longest_source = 3,
                                                    .longest_target = 4},
                                                   PassKind::training));
  CHECK(sizes_of(micro_batcher) == Sizes{30, 10});
}

TEST_CASE("on a device, dropout follows the step and repeats when a layer is recomputed",
          "[device]") {
  const WithGpuBackend backend(GENERATE(ops::cuda::make_backend(), ops::Backend{}));
  const auto model = copy_to_device(*random_model(), small_model_options(),
                                    GENERATE(at::kFloat, test_device_16_bit_type()));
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
  const WithGpuBackend backend(GENERATE(ops::cuda::make_backend(), ops::Backend{}));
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
  const bool has_kernels = GENERATE(true, false);
  const WithGpuBackend backend(has_kernels ? ops::cuda::make_backend() : ops::Backend{});
  SmallRun run("-attention_dropout 0.1", {.place = test_device(), .compute_type = type});
  take_device_waits();
  for (int step = 0; step < 2; ++step) {
    const StepOutcome outcome = run.learner.take_step();
    CHECK(outcome.totals.micro_batches == (has_kernels ? 1 : 2));
    CHECK(outcome.batches == 2);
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
  scale.value = 0x1p28;
  const StepOutcome found = run.learner.take_step();
  CHECK(found.result == StepResult::updated);
  CHECK(found.loss_scale < 0x1p28);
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
