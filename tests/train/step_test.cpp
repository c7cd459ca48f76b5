#include <ATen/Parallel.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <cmath>
#include <numeric>

#include "data/batching.h"
#include "onmt/ops/dispatch.h"
#include "onmt/train/step/step.h"
#include "tests/support/models.h"

namespace onmt::test {
namespace {

// The gradients of a step of 40 pairs, taken `per_batch` at a time.
at::Tensor step_gradients(const Model& model, std::uint32_t per_batch = 40,
                          const LossOptions& loss = kLossWithDropout, std::int64_t step = 1) {
  const EncodedPairs pairs = random_pairs(40);
  std::vector<EncodedPairs> batches;
  for (std::uint32_t first = 0; first < 40; first += per_batch) {
    std::vector<std::uint32_t> members(std::min(per_batch, 40 - first));
    std::iota(members.begin(), members.end(), first);
    batches.push_back(gather_batch(pairs, members));
  }
  MicroBatcher micro_batcher(small_pass_memory());
  accumulate_gradients(model, batches, {}, micro_batcher, loss, {.seed = 1, .step = step});
  return flat_gradients(model);
}

TEST_CASE("the whole model's gradients match those of the reference ops, with dropout on") {
  ModelSpec options = small_model_options();
  options.norm.position = GENERATE(NormPosition::pre, NormPosition::post);
  options.share_embeddings = options.tie_output = GENERATE(true, false);
  const at::Tensor tuned = step_gradients(*random_model(options));
  const at::Tensor tuned_bf16 = step_gradients(*random_model(options, at::kBFloat16));
  const ops::ReferenceOpsScope reference;
  const at::Tensor expected = step_gradients(*random_model(options));
  CHECK(relative_error(tuned, expected) < 1e-5);
  CHECK(relative_error(tuned_bf16, expected) < 0.1);
}

TEST_CASE("how a step is split, and on how many threads, changes its gradients by rounding only") {
  const at::Tensor whole = step_gradients(*random_model());
  const int threads = at::get_num_threads();
  at::set_num_threads(GENERATE(1, 3));
  CHECK(relative_error(step_gradients(*random_model(), GENERATE(1U, 17U)), whole) < 1e-5);
  at::set_num_threads(threads);
}

TEST_CASE("the ranks' shares of a step cover it once, in about equal parts") {
  const std::vector batches{random_pairs(100), random_pairs(60), random_pairs(140)};
  const std::size_t count = GENERATE(1U, 2U, 3U, 1000U);
  std::size_t covered = 0;
  for (std::size_t rank = 0; rank < count; ++rank) {
    const PairRange share = share_of_step(batches, {.rank = rank, .count = count}, false);
    CHECK(share.begin == covered);
    CHECK(std::abs(static_cast<double>(share.end - share.begin) -
                   (300 / static_cast<double>(count))) < 12);
    covered = share.end;
  }
  CHECK(covered == 300);
  const PairRange whole = share_of_step(batches, {.rank = 1, .count = 3}, true);
  CHECK((whole.begin == 100 && whole.end == 160));
}

TEST_CASE("each step has its own dropout") {
  CHECK(relative_error(step_gradients(*random_model(), 40, kLossWithDropout, 2),
                       step_gradients(*random_model())) > 0.1);
}

TEST_CASE("the loss is divided by target tokens with their end tokens, or by pairs") {
  const EncodedPairs pairs = random_pairs(40);
  double tokens = 0;
  for (std::size_t pair = 0; pair < 40; ++pair)
    tokens += static_cast<double>(pairs[pair].target.size() + 1);
  const at::Tensor by_tokens =
      step_gradients(*random_model(), 9, {.normalization = BatchUnit::tokens});
  const at::Tensor by_pairs =
      step_gradients(*random_model(), 9, {.normalization = BatchUnit::sentences});
  CHECK(relative_error(by_tokens.mul(tokens), by_pairs.mul(40)) < 1e-5);
}

TEST_CASE(
    "the RNNs and the Transformer's variants match the reference ops, however they are split") {
  const ModelSpec options = GENERATE(from_range(other_model_options()));
  INFO(options.summary());
  const at::Tensor whole = step_gradients(*random_model(options));
  CHECK(relative_error(step_gradients(*random_model(options), 7), whole) < 1e-5);
  CHECK(relative_error(step_gradients(*random_model(options, at::kBFloat16)), whole) < 0.1);
  CHECK(relative_error(
            step_gradients(*random_model(options), 40, {.normalization = BatchUnit::tokens}),
            whole) > 0.1);
  const ops::ReferenceOpsScope reference;
  CHECK(relative_error(step_gradients(*random_model(options)), whole) < 1e-5);
}

TEST_CASE("R-Drop's gradients do not depend on the split, and without dropout are the plain ones") {
  const ModelSpec options = GENERATE(small_model_options(), other_model_options().front());
  LossOptions loss = kLossWithDropout;
  loss.consistency = 5;
  const at::Tensor whole = step_gradients(*random_model(options), 40, loss);
  CHECK(relative_error(step_gradients(*random_model(options), 7, loss), whole) < 1e-5);
  // If twins had the same masks, the weight would make no difference.
  loss.consistency = 20;
  CHECK(relative_error(step_gradients(*random_model(options), 40, loss), whole) > 0.1);
  loss.dropout = {};
  const at::Tensor alike = step_gradients(*random_model(options), 40, loss);
  loss.consistency = 0;
  CHECK(relative_error(alike, step_gradients(*random_model(options), 40, loss)) < 1e-5);
}

}  // namespace
}  // namespace onmt::test
