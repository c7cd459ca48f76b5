// What a GPU is asked to do for Transformer base: launches, traffic, uploads, waits and memory as
// the simulated device counts them, and on a card the time of each kernel.

#include <c10/util/ScopeExit.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <torch/csrc/autograd/profiler_kineto.h>

#include <catch2/generators/catch_generators.hpp>

#include "onmt/ops/cuda/backend.h"
#include "tests/support/checks.h"
#include "tests/support/searches.h"
#include "tests/train/small_run.h"

namespace onmt::test {
namespace {

// The benchmarks' `base`, with batches of 4,096 tokens in sentences of 8 to 45 words.
struct BaseWorkload : ScratchFolder {
  static constexpr std::uint64_t kWords = 31996;
  static constexpr const char* kFlags =
      "-layers 6 -hidden_size 512 -heads 8 -transformer_ff 2048 -batch_size 4096 -accum_count 1 "
      "-dropout 0.1 -attention_dropout 0.1 -activation_dropout 0.1 -add_qkvbias true "
      "-add_final_linear_bias true -add_ffnbias true -generator_bias true";

  BaseWorkload() {
    Random random(1);
    BothSides<std::string> text;
    for (std::uint64_t word = 0; word < 3 * kWords;) {
      for (std::uint64_t left = 8 + random.below(38); left > 0; --left, ++word) {
        for (const Side side : kSides)
          text[side] += fmt::format("w{}{}", word % kWords, left == 1 ? '\n' : ' ');
      }
    }
    write_file("a.src", text.source);
    write_file("a.tgt", text.target);
  }

  static Device device() {
    return {.place = test_device(), .compute_type = test_device_16_bit_type()};
  }
};

auto count_only() {
  Simulation::instance().only_counts = true;
  return c10::make_scope_exit([] { Simulation::instance().only_counts = false; });
}

DeviceWork work_of_step(const ops::Backend& partial, std::string_view name) {
  const WithGpuBackend backend(partial);
  const auto counting = count_only();
  SmallRun run(BaseWorkload::kFlags, BaseWorkload::device());
  REQUIRE(run.learner.model().output_layer().weight->value.size(0) == 32000);
  // The first step makes the table of positions.
  run.learner.take_step();
  take_device_work();
  const StepOutcome outcome = run.learner.take_step();
  DeviceWork work = take_device_work();
  REQUIRE(outcome.result == StepResult::updated);
  REQUIRE(outcome.totals.loss.tokens > 4096 * 9 / 10);
  fmt::println(
      "Counted: a training step of {} target tokens with {}: {} launches, {} uploads, {} wait, "
      "{:.1f} GB outside products",
      outcome.totals.loss.tokens, name, work.launch_count(), work.uploads, work.waits,
      static_cast<double>(work.bytes) / 1e9);
  return work;
}

TEST_CASE_METHOD(BaseWorkload,
                 "a step of base takes few launches, and half the reference's traffic",
                 "[emulated]") {
  const DeviceWork ours = work_of_step(ops::cuda::make_backend(), "our kernels");
  const DeviceWork reference = work_of_step({}, "the reference");
  INFO(fmt::format("{}\n{}", ours.launches, reference.launches));
  CHECK(ours.launch_count() <= 500);
  CHECK(ours.waits == 1);
  CHECK(ours.bytes <= reference.bytes / 2);
  // Adam alone must read four numbers and write four and a half for each of 60 million weights.
  CHECK(ours.bytes > std::uint64_t{60'000'000} * 34);
}

TEST_CASE("a beam step of base takes few launches, one upload and one wait", "[emulated]") {
  // The counts depend on base's depth, and not on its widths.
  ModelSpec options = small_model_options();
  options.encoder_layers = options.decoder_layers = 6;
  const bool has_kernels = GENERATE(true, false);
  const WithGpuBackend backend(has_kernels ? ops::cuda::make_backend() : ops::Backend{});
  const auto model = copy_to_device(*random_model(options), options, at::kBFloat16);
  const SearchOptions beam{.beam_size = 5, .min_length = 20, .blocked_ngram = 3};
  const SearchJob shorter{.source = {5, 6}, .options = &beam};
  const SearchJob longer{.source = {7, 8, 9, 10}, .options = &beam};
  ModelDecoder decoder({{.model = model.get()}});
  Search search(decoder, kSpecials);
  search.add(std::array{&shorter, &longer});
  take_device_work();
  DeviceWork work;
  for (int step = 0; step < 8; ++step) {
    search.step();
    work = take_device_work();
    if (!has_kernels) continue;
    INFO(fmt::format("{}", work.launches));
    CHECK(work.launch_count() <= 90);
    CHECK(work.uploads == 1);
    CHECK(work.waits == 1);
  }
  CHECK(work.launch_count() > std::int64_t{6} * 6);
  fmt::println("Counted: a beam step with {}: {} launches, {} uploads, {} waits",
               has_kernels ? "our kernels" : "the reference", work.launch_count(), work.uploads,
               work.waits);
}

TEST_CASE("on a device, a pass takes no more memory than predicted, and not much less",
          "[emulated]") {
  const at::ScalarType type = GENERATE(at::kFloat, at::kBFloat16);
  const PassKind kind = GENERATE(PassKind::scoring, PassKind::training, PassKind::recomputing);
  const std::size_t length = GENERATE(20U, 150U);
  std::vector<ModelSpec> models = other_model_options(64);
  ModelSpec plain = small_model_options();
  plain.hidden_size = 64;
  plain.attention.heads = 4;
  plain.feed_forward.width = 256;
  models.push_back(plain);
  models.emplace_back(plain).norm.position = NormPosition::post;
  models.emplace_back(plain).attention.qk_norm = true;
  EncodedPairs pairs;
  MicroBatch all{.batch = &pairs, .kind = kind};
  for (; all.shape.target_rows < 1500; ++all.end) {
    const Ids tokens(length - (all.end % 3), 5);
    pairs.add({.source = tokens, .target = tokens});
    all.shape = all.shape.with(pairs[all.end]);
  }
  test_device();
  const auto counting = count_only();
  Simulation& simulation = Simulation::instance();
  for (const ModelSpec& options : models) {
    if (options.rnn && (kind == PassKind::recomputing || length > 20)) continue;
    const auto model = make_model(options, BothSides<TokenId>{1001, 1001}, type, test_device());
    make_trainable(*model);
    const std::uint64_t before = simulation.peak = simulation.live;
    run_micro_batch(*model, all, kSpecials,
                    kind == PassKind::scoring
                        ? std::nullopt
                        : std::optional(MicroBatchTraining{.loss = kLossWithDropout}));
    PassMemory memory{.model = options,
                      .target_vocabulary = 1001,
                      .compute_type = type,
                      .footprint = ops::choose_backend(test_device(), type).footprint};
    // The simulated attention has no working space.
    memory.footprint.attention_bytes = ops::reference_backend().footprint.attention_bytes;
    const std::uint64_t predicted = pass_bytes(memory, all.shape, kind);
    CAPTURE(options.summary(), options.attention.qk_norm, type, kind, length);
    CHECK(simulation.peak - before <= predicted);
    CHECK(2 * (simulation.peak - before) > predicted);
  }
}

TEST_CASE("on a device, guided alignment does not wait", "[emulated]") {
  const Ids tokens(40, 5);
  const std::vector<std::int32_t> links{0, 2, 0, 1, 7, 8, 30, 40};
  EncodedPairs pairs;
  for (int pair = 0; pair < 9; ++pair)
    pairs.add({.source = tokens, .target = tokens, .link_numbers = links});
  const auto model =
      make_model(small_model_options(), BothSides<TokenId>{9, 9}, at::kFloat, test_device());
  make_trainable(*model);
  const auto counting = count_only();
  MicroBatcher micro_batcher(small_pass_memory());
  const auto work_of = [&](double weight) {
    const LossOptions loss{.guidance = {.weight = weight, .layer = 1, .heads = 2}};
    take_device_work();
    accumulate_gradients(*model, {&pairs, 1}, kSpecials, micro_batcher, loss, {});
    return take_device_work();
  };
  const auto unguided = work_of(0);
  const auto guided = work_of(1);
  CHECK(guided.launch_count() > unguided.launch_count());
  CHECK(guided.waits == 0);
}

TEST_CASE_METHOD(BaseWorkload, "the time of each kernel in a step of base", "[.profile]") {
  namespace profiler = torch::autograd::profiler;
  const bool has_card = test_device().is_cuda();
  if (!has_card) SKIP("it needs a card");
  SmallRun run(kFlags, device());
  for (int step = 0; step < 5; ++step) run.learner.take_step();

  constexpr int kSteps = 5;
  const profiler::ProfilerConfig config(profiler::ProfilerState::KINETO);
  const std::set activities{profiler::ActivityType::CPU, profiler::ActivityType::CUDA};
  profiler::prepareProfiler(config, activities);
  profiler::enableProfiler(config, activities);
  for (int step = 0; step < kSteps; ++step) run.learner.take_step();
  const auto result = profiler::disableProfiler();

  std::map<std::string, std::pair<double, int>> by_name;  // Microseconds and launches.
  double total = 0;
  for (const auto& event : result->events()) {
    if (event.deviceType() != c10::kCUDA) continue;
    const double microseconds = static_cast<double>(event.durationNs()) / 1e3 / kSteps;
    auto& [time, launches] = by_name[event.name()];
    time += microseconds;
    ++launches;
    total += microseconds;
  }
  REQUIRE(total > 0);
  std::multimap<double, std::string, std::greater<>> lines;
  for (const auto& [name, sums] : by_name) {
    lines.emplace(sums.first, fmt::format("{:9.0f} {:5.1f}% {:8} {:.110}", sums.first,
                                          100 * sums.first / total, sums.second / kSteps, name));
  }
  fmt::println("  us/step  share launches kernel\n{}\n{:9.0f} in all",
               fmt::join(lines | std::views::values, "\n"), total);
}

}  // namespace
}  // namespace onmt::test
