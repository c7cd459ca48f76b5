#include <ATen/Parallel.h>
#include <c10/core/Allocator.h>

#include <atomic>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#include <new>

#include "onmt/model/transformer/guided_alignment.h"
#include "onmt/ops/dispatch.h"
#include "onmt/runtime/allocator.h"
#include "onmt/train/step/step.h"
#include "tests/support/models.h"

namespace onmt::test {
namespace {

// Stands in front of the pool while it lives, and fails `count` allocations from the Nth on.
class FailingAllocator final : public c10::Allocator {
 public:
  FailingAllocator(int first, int count) : left_(first), count_(count) {
    install_cpu_allocator();
    pool_ = c10::GetAllocator(c10::kCPU);
    c10::SetAllocator(c10::kCPU, this, /*priority=*/1);
  }
  FailingAllocator(const FailingAllocator&) = delete;
  FailingAllocator& operator=(const FailingAllocator&) = delete;
  ~FailingAllocator() override { install_cpu_allocator(); }

  [[nodiscard]] bool has_struck() const { return left_ < 0; }

  c10::DataPtr allocate(std::size_t bytes) override {
    // The real limit never refuses an empty tensor.
    const int left = bytes > 0 ? left_-- : 1;
    if (left <= 0 && -left < count_) throw std::bad_alloc();
    return pool_->allocate(bytes);
  }
  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

 private:
  c10::Allocator* pool_;
  std::atomic<int> left_;
  int count_;
};

struct Step {
  PassResult result;
  at::Tensor gradients;
};

PassResult accumulate(const Model& model, const EncodedPairs& pairs, MicroBatcher& micro_batcher) {
  model.parameters().zero_gradients();
  return accumulate_gradients(model, {&pairs, 1}, {}, micro_batcher, kLossWithDropout,
                              {.seed = 1, .step = 1});
}

Step step_within(const Model& model, const EncodedPairs& pairs,
                 std::uint64_t room = MicroBatcher::kNoLimit,
                 std::uint64_t micro_batch_bytes = MicroBatcher::kNoLimit) {
  MicroBatcher micro_batcher(small_pass_memory());
  micro_batcher.set_room(room);
  micro_batcher.lower_micro_batch_bytes(micro_batch_bytes);
  const PassResult result = accumulate(model, pairs, micro_batcher);
  return {.result = result,
          .gradients = flat_gradients(model).mul(
              gradient_factor(result, result.totals(), kLossWithDropout))};
}

void add_pairs(EncodedPairs& pairs, int count, std::size_t source, std::size_t target) {
  Random random(source);
  for (int pair = 0; pair < count; ++pair) {
    pairs.add({.source = random_tokens(random, source),
               .target = random_tokens(random, target),
               .line = pairs.size() + 1});
  }
}

// It links all tokens of pairs of equal lengths. Null unless heads are guided.
std::shared_ptr<AlignmentGuide> guide_for(const PassMemory& memory, const MicroBatch& micro_batch) {
  if (memory.guided_heads == 0) return nullptr;
  const MicroBatchShape& shape = micro_batch.shape;
  const TokenLink everything{.source_end = static_cast<std::int32_t>(shape.longest_source),
                             .target_end = static_cast<std::int32_t>(shape.longest_target - 1)};
  return std::make_shared<AlignmentGuide>(
      AlignmentGuide{.layer = 1,
                     .heads = memory.guided_heads,
                     .scale = micro_batch.kind == PassKind::scoring ? 0.0 : 1.0,
                     .links = {shape.pairs, {everything}}});
}

// A negative `inner_bias` leaves few units of a ReLU active.
void check_prediction(PassMemory memory, bool is_reference, std::size_t longest,
                      const TuningOptions& tuning = {}, double inner_bias = 0) {
  install_cpu_allocator();
  memory.footprint =
      (is_reference ? ops::reference_backend() : ops::choose_backend(at::kCPU, memory.compute_type))
          .footprint;
  const auto scope = is_reference ? std::make_unique<ops::ReferenceOpsScope>() : nullptr;
  const auto model = random_model(memory.model, memory.compute_type, 1000, 1, tuning);
  for (const ops::Parameter& parameter : model->parameters().all()) {
    if (parameter.name.ends_with("inner.bias")) parameter.value.add_(inner_bias);
  }
  memory.idle_layers = model->idle_layers();
  memory.lora = tuning.lora;
  memory.widens_weights =
      std::ranges::any_of(model->parameters().all(), &ops::Parameter::needs_widening);
  using Lengths = std::tuple<int, std::size_t, std::size_t>;
  for (const auto& [count, source, target] :
       {Lengths{1, 3, 3}, {60, 20, 20}, {40, 40, 2}, {40, 2, 40}, {1, longest, longest}}) {
    EncodedPairs pairs;
    add_pairs(pairs, count, source, target);
    MicroBatch micro_batch = MicroBatcher(memory).split({&pairs, 1}, /*trains=*/true).fitting.at(0);
    for (const PassKind kind : {PassKind::scoring, PassKind::training, PassKind::recomputing}) {
      micro_batch.kind = kind;
      const std::uint64_t before = live_tensor_bytes();
      take_peak_tensor_bytes();
      // The tuned Transformer stores no mask, but an RNN keeps what dropout gives.
      const MicroBatchTraining training{
          .loss = {.dropout = {.residual = memory.model.rnn ? 0.1 : 0},
                   .consistency = memory.has_twins ? 1.0 : 0}};
      run_micro_batch(*model, micro_batch, {},
                      kind == PassKind::scoring ? std::nullopt : std::optional(training),
                      guide_for(memory, micro_batch));
      const std::uint64_t taken = take_peak_tensor_bytes() - before;
      CAPTURE(taken, memory.model.summary(), memory.model.attention.max_relative_position,
              memory.model.feed_forward.width, memory.model.norm.is_pre(), memory.compute_type,
              is_reference, count, source, target, kind);
      CHECK(taken <= pass_bytes(memory, micro_batch.shape, kind));
      if (inner_bias < 0)
        continue;  // The figure is for the dense form, which may come at any step.
      // Threads may or may not hold their working space at the same time.
      const std::uint64_t slack = memory.threads << 19U;
      // The reference form's figure has room for a GPU's dropout, which this pass does not have.
      // A narrow matrix keeps no input, but the figure does not know which matrices are narrow.
      const bool has_room = is_reference || memory.widens_weights;
      CHECK(pass_bytes(memory, micro_batch.shape, kind) <=
            (has_room ? taken * 2 : taken * 3 / 2) + slack);
    }
  }
}

TEST_CASE("a pass takes no more memory than predicted, and not much less") {
  const PassMemory memory{
      .model = {.encoder_layers = GENERATE(1, 4),
                .decoder_layers = 3,
                .hidden_size = 64,
                .absolute_positions = true,
                .attention = {.heads = 4},
                .norm = {.position = GENERATE(NormPosition::pre, NormPosition::post)},
                .feed_forward = {.width = GENERATE(64, 512)}},
      .target_vocabulary = 1000,
      .compute_type = GENERATE(at::kFloat, at::kBFloat16),
      .threads = static_cast<std::uint64_t>(at::get_num_threads())};
  const bool is_reference = GENERATE(false, true);
  // LibTorch emulates bf16 slowly on most processors, so one model stands for all.
  if (is_reference && memory.compute_type != at::kFloat &&
      (memory.model.encoder_layers > 1 || memory.model.feed_forward.width > 64 ||
       memory.model.norm.is_pre()))
    return;
  check_prediction(memory, is_reference, 700);
}

TEST_CASE("the prediction also holds when only the last layers or only adapters train") {
  using enum LayerMatrix;
  const TuningOptions tuning = GENERATE(
      TuningOptions{.train_only = {"decoder.layers.3"}},
      TuningOptions{.lora = LoraOptions{.matrices = {query, values}, .adapts_embeddings = true}},
      TuningOptions{.lora = LoraOptions{.matrices = {query, keys, values, output, inner, outer},
                                        .dropout = 0.1}});
  check_prediction({.model = {.encoder_layers = 4,
                              .decoder_layers = 4,
                              .hidden_size = 64,
                              .absolute_positions = true,
                              .attention = {.heads = 4},
                              .feed_forward = {.width = 256}},
                    .target_vocabulary = 1000,
                    .threads = static_cast<std::uint64_t>(at::get_num_threads())},
                   /*is_reference=*/GENERATE(false, true), 300, tuning);
}

TEST_CASE("the prediction also holds when frozen weights are widened for each op") {
  const TuningOptions tuning{
      .lora = LoraOptions{.matrices = {LayerMatrix::query, LayerMatrix::inner}},
      .frozen_precision = GENERATE(FrozenPrecision::fp16, FrozenPrecision::int8)};
  check_prediction({.model = {.encoder_layers = 2,
                              .decoder_layers = 2,
                              .hidden_size = 256,
                              .absolute_positions = true,
                              .attention = {.heads = 4},
                              .feed_forward = {.width = 1024}},
                    .target_vocabulary = 1000,
                    .threads = static_cast<std::uint64_t>(at::get_num_threads())},
                   /*is_reference=*/false, 100, tuning);
}

TEST_CASE("the prediction also holds with R-Drop") {
  TuningOptions tuning;
  if (GENERATE(false, true)) {
    tuning = {.lora = LoraOptions{.matrices = {LayerMatrix::query, LayerMatrix::inner}},
              .frozen_precision = FrozenPrecision::int8};
  }
  check_prediction({.model = {.encoder_layers = 4,
                              .decoder_layers = 3,
                              .hidden_size = 64,
                              .absolute_positions = true,
                              .attention = {.heads = 4},
                              .feed_forward = {.width = 64}},
                    .target_vocabulary = 1000,
                    .threads = static_cast<std::uint64_t>(at::get_num_threads()),
                    .has_twins = true},
                   /*is_reference=*/!tuning.lora && GENERATE(false, true), 300, tuning);
}

TEST_CASE("the prediction also holds with guided alignment") {
  const auto [type, is_reference] = GENERATE(
      std::pair{at::kFloat, false}, std::pair{at::kBFloat16, false}, std::pair{at::kFloat, true});
  check_prediction({.model = {.encoder_layers = 2,
                              .decoder_layers = 2,
                              .hidden_size = 128,
                              .absolute_positions = true,
                              .attention = {.heads = 4},
                              .feed_forward = {.width = 128}},
                    .target_vocabulary = 1000,
                    .compute_type = type,
                    .threads = static_cast<std::uint64_t>(at::get_num_threads()),
                    .guided_heads = GENERATE(1, 4)},
                   is_reference, 700);
}

TEST_CASE("a pass takes no more than predicted however few units are active") {
  check_prediction({.model = {.encoder_layers = 2,
                              .decoder_layers = 1,
                              .hidden_size = 64,
                              .attention = {.heads = 4},
                              .feed_forward = {.width = GENERATE(256, 2048), .has_bias = true}},
                    .target_vocabulary = 1000,
                    .threads = static_cast<std::uint64_t>(at::get_num_threads())},
                   /*is_reference=*/false, 64, {}, GENERATE(-1.7, -2.0, -2.5, -3.2, -4.0));
}

TEST_CASE("the prediction also holds for the RNNs and the Transformer's variants") {
  const auto [type, is_reference] = GENERATE(
      std::pair{at::kFloat, false}, std::pair{at::kBFloat16, false}, std::pair{at::kFloat, true});
  for (const ModelSpec& options : other_model_options(128)) {
    check_prediction({.model = options,
                      .target_vocabulary = 1000,
                      .compute_type = type,
                      .threads = static_cast<std::uint64_t>(at::get_num_threads())},
                     is_reference, 150);
  }
}

TEST_CASE("an RNN's step survives a failed allocation, wherever it strikes") {
  const auto model = random_model(other_model_options()[0]);
  const EncodedPairs pairs = random_pairs(12);
  const Step whole = step_within(*model, pairs);
  for (int first = 0, has_struck = 1; has_struck != 0; first += 23) {
    MicroBatcher micro_batcher(small_pass_memory());
    {
      const FailingAllocator failing(first, 1);
      accumulate(*model, pairs, micro_batcher);
      has_struck = failing.has_struck() ? 1 : 0;
    }
    CHECK(relative_error(flat_gradients(*model), whole.gradients) < 1e-5);
  }
}

TEST_CASE("splitting a step to fit, and recomputing, change its gradients by rounding only") {
  ModelSpec options = small_model_options();
  options.norm.position = GENERATE(NormPosition::pre, NormPosition::post);
  const auto model = random_model(options);
  const EncodedPairs pairs = random_pairs(200);
  const Step whole = step_within(*model, pairs);
  CHECK(whole.result.totals().micro_batches == 1);
  const std::uint64_t micro_batch_bytes = GENERATE(1U, 1000000U);
  const Step split = step_within(*model, pairs, MicroBatcher::kNoLimit, micro_batch_bytes);
  CHECK(split.result.totals().micro_batches >= (micro_batch_bytes == 1 ? 200 : 4));
  CHECK(split.result.totals().loss.tokens == whole.result.totals().loss.tokens);
  CHECK(std::abs(split.result.totals().cross_entropy() - whole.result.totals().cross_entropy()) <
        1e-5);
  CHECK(relative_error(split.gradients, whole.gradients) < 1e-5);
}

TEST_CASE("a pair that is too large alone is recomputed, and skipped only if that does not fit") {
  const auto model = random_model();
  EncodedPairs pairs = random_pairs(20);
  const Step without = step_within(*model, pairs);
  add_pairs(pairs, 1, 900, 900);
  const Step whole = step_within(*model, pairs);
  const MicroBatchShape shape = MicroBatchShape().with(pairs[20]);
  const std::uint64_t needed = pass_bytes(small_pass_memory(), shape, PassKind::recomputing);
  REQUIRE(needed < pass_bytes(small_pass_memory(), shape, PassKind::training));

  const Step recomputed = step_within(*model, pairs, needed);
  CHECK(recomputed.result.too_large.empty());
  CHECK(relative_error(recomputed.gradients, whole.gradients) < 1e-5);

  const Step skipped = step_within(*model, pairs, needed - 1);
  CHECK(skipped.result.totals().skipped_pairs == 1);
  CHECK(skipped.result.too_large.at(0).begin == 20);
  CHECK(relative_error(skipped.gradients, without.gradients) < 1e-5);
}

TEST_CASE("whichever allocation of a step fails, its gradients are the same and nothing leaks") {
  install_cpu_allocator();
  const auto model = random_model(small_model_options(), at::kFloat);
  const bool recomputes = GENERATE(false, true);
  const EncodedPairs pairs = random_pairs(recomputes ? 2 : 12);
  const at::Tensor expected = step_within(*model, pairs).gradients;
  const std::uint64_t before = live_tensor_bytes();
  int first = 0;
  for (;; ++first) {
    CAPTURE(first, recomputes);
    MicroBatcher micro_batcher(small_pass_memory());
    micro_batcher.lower_micro_batch_bytes(recomputes ? 1
                                                     : pass_bytes(small_pass_memory(),
                                                                  {.source_rows = 48,
                                                                   .target_rows = 48,
                                                                   .pairs = 5,
                                                                   .longest_source = 10,
                                                                   .longest_target = 10},
                                                                  PassKind::training));
    PassTotals totals;
    {
      const FailingAllocator allocator(first, 1);
      totals = accumulate(*model, pairs, micro_batcher).totals();
      if (!allocator.has_struck()) break;
    }
    REQUIRE(totals.retries == 1);
    REQUIRE(totals.skipped_pairs == 0);
    REQUIRE(relative_error(flat_gradients(*model), expected) < 1e-5);
    REQUIRE(live_tensor_bytes() == before);
  }
  CHECK(first > 300);
}

TEST_CASE("whichever allocation of a validation fails, its loss is the same") {
  const auto model = random_model();
  const EncodedPairs pairs = random_pairs(12);
  MicroBatcher whole(small_pass_memory());
  const double expected = score_batch(*model, pairs, {}, whole).totals().cross_entropy();
  int first = 0;
  for (;; ++first) {
    MicroBatcher micro_batcher(small_pass_memory());
    const FailingAllocator allocator(first, 1);
    const PassTotals totals = score_batch(*model, pairs, {}, micro_batcher).totals();
    if (!allocator.has_struck()) break;
    REQUIRE(totals.micro_batches > 1);
    REQUIRE(std::abs(totals.cross_entropy() - expected) < 1e-5);
  }
  CHECK(first > 50);
}

TEST_CASE(
    "under a limit that the plan does not know of, a step finds a size that fits and remembers "
    "it") {
  install_cpu_allocator();
  const auto model = random_model();
  const EncodedPairs pairs = random_pairs(400);
  const at::Tensor expected = step_within(*model, pairs).gradients;
  MicroBatcher micro_batcher(small_pass_memory());
  limit_tensor_bytes(live_tensor_bytes() + (2 << 20));
  const PassTotals first = accumulate(*model, pairs, micro_batcher).totals();
  const PassTotals second = accumulate(*model, pairs, micro_batcher).totals();
  limit_tensor_bytes(MicroBatcher::kNoLimit);
  CHECK(first.retries > 1);
  CHECK(second.retries == 0);
  CHECK(relative_error(flat_gradients(*model), expected) < 1e-5);
}

TEST_CASE("if every allocation fails, a step ends with no token and no gradient") {
  const auto model = random_model();
  const EncodedPairs pairs = random_pairs(5);
  MicroBatcher micro_batcher(small_pass_memory());
  PassTotals totals;
  {
    const FailingAllocator allocator(GENERATE(0, 150), 1 << 30);
    totals = accumulate(*model, pairs, micro_batcher).totals();
  }
  CHECK(totals.skipped_pairs == 5);
  CHECK(totals.loss.tokens == 0);
  CHECK_FALSE(flat_gradients(*model).any().item<bool>());
}

}  // namespace
}  // namespace onmt::test
