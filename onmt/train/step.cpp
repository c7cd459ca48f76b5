#include "onmt/train/step.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "data/base/random.h"
#include "onmt/runtime/out_of_memory.h"
#include "onmt/log/log.h"
#include "onmt/log/units.h"
#include "onmt/ops/record.h"

namespace onmt {
namespace {

// Returns the piece that ran out of memory, or null.
const MicroBatch* run_micro_batches(const Model& model, const Cut& cut, const SpecialIds& specials,
                        const std::optional<MicroBatchTraining>& training, PassResult& result) {
  for (const MicroBatch& piece : cut.pieces) {
    if (!fits_in_memory([&] { result.loss += run_micro_batch(model, piece, specials, training); }))
      return &piece;
    result.counts += {.pairs = static_cast<std::int64_t>(piece.shape.pairs),
                      .source_tokens = static_cast<std::int64_t>(piece.shape.source_rows),
                      .pieces = 1};
  }
  return nullptr;
}

PassResult run_with_recovery(const Model& model, std::span<const EncodedPairs> batches,
                             PairRange share, const SpecialIds& specials, MicroBatcher& micro_batcher,
                             const std::optional<MicroBatchTraining>& training) {
  const bool trains = training.has_value();
  std::set<std::size_t> given_up;
  for (std::int64_t retries = 0;; ++retries) {
    const Cut cut = micro_batcher.cut(batches, trains, share, given_up);
    PassResult result{.counts = {.skipped_pairs = std::ssize(cut.too_large), .retries = retries},
                      .loss_factor = training ? training->objective.scale : 1,
                      .too_large = cut.too_large};
    const MicroBatch* failed = run_micro_batches(model, cut, specials, training, result);
    if (failed == nullptr) return result;
    if (trains) {
      ops::forget_failed_backward();
      model.parameters().zero_gradients();
    }
    // Even a pair that cannot shrink gets a second try, in case the shortage has passed.
    if (retries == 0 || failed->end - failed->begin > 1 ||
        (failed->kind == PassKind::training && micro_batcher.may_recompute())) {
      const std::uint64_t largest = std::ranges::max(cut.pieces, {}, &MicroBatch::bytes).bytes;
      micro_batcher.lower_micro_batch_bytes(std::min(largest, micro_batcher.micro_batch_bytes()) / 4 * 3);
      log::own_warning("A piece ran out of memory; starting over with pieces of up to " +
                       format_bytes(micro_batcher.micro_batch_bytes()));
    } else {
      given_up.insert(failed->first_pair);
    }
  }
}

}  // namespace

PassTotals& PassTotals::operator+=(const PassTotals& other) {
  loss += other.loss;
  pairs += other.pairs;
  source_tokens += other.source_tokens;
  pieces += other.pieces;
  skipped_pairs += other.skipped_pairs;
  retries += other.retries;
  return *this;
}

double PassTotals::cross_entropy() const {
  return loss.negative_log_likelihood / static_cast<double>(loss.tokens);
}

double PassTotals::perplexity() const {
  return std::exp(std::min(cross_entropy(), 100.0));
}

double PassTotals::accuracy_percent() const {
  return 100 * static_cast<double>(loss.correct) / static_cast<double>(loss.tokens);
}

PassTotals PassResult::totals() const {
  PassTotals totals = counts;
  totals.loss = loss.read();
  return totals;
}

PassResult accumulate_gradients(const Model& model, std::span<const EncodedPairs> batches,
                                const SpecialIds& specials, MicroBatcher& micro_batcher,
                                const LossOptions& options, const StepPart& part) {
  std::size_t count = 0;
  for (const EncodedPairs& batch : batches)
    count += options.normalization == BatchUnit::tokens ? batch.predicted_tokens() : batch.size();
  const auto step = static_cast<std::uint64_t>(part.step);
  const MicroBatchTraining training{
      .objective = {.label_smoothing = options.label_smoothing,
                    .scale =
                        part.loss_scale / static_cast<double>(std::max<std::size_t>(count, 1))},
      .dropout = options.dropout,
      .step_key = derive_key(part.seed, RandomUse::dropout, {step})};
  return run_with_recovery(model, batches, part.pairs, specials, micro_batcher, training);
}

double gradient_factor(const PassResult& part, const PassTotals& totals,
                       const LossOptions& options) {
  const std::int64_t count =
      options.normalization == BatchUnit::tokens ? totals.loss.tokens : totals.pairs;
  return count == 0 ? 1 : 1 / static_cast<double>(count) / part.loss_factor;
}

PassResult score_batch(const Model& model, const EncodedPairs& batch, const SpecialIds& specials,
                       MicroBatcher& micro_batcher) {
  return run_with_recovery(model, {&batch, 1}, {}, specials, micro_batcher, std::nullopt);
}

}  // namespace onmt
