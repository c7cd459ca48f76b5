#include "onmt/train/step.h"

#include <algorithm>
#include <cmath>
#include <new>
#include <set>
#include <utility>

#include "data/random.h"
#include "onmt/log/log.h"
#include "onmt/log/units.h"
#include "onmt/ops/record.h"

namespace onmt {
namespace {

// Returns the piece that ran out of memory, or null.
const Piece* run_pieces(const Transformer& model, const Cut& cut, const SpecialIds& specials,
                        const std::optional<PieceTraining>& training, PassTotals& totals) {
  for (const Piece& piece : cut.pieces) {
    try {
      totals += {.loss = run_piece(model, piece, specials, training),
                 .pairs = static_cast<std::int64_t>(piece.end - piece.begin),
                 .source_tokens = static_cast<std::int64_t>(piece.shape.source_rows),
                 .pieces = 1};
    } catch (const std::bad_alloc&) {
      return &piece;
    }
  }
  return nullptr;
}

// `training_for` gives a cut's PieceTraining, or nothing.
template <class TrainingFor>
PassResult run_with_recovery(const Transformer& model, std::span<const EncodedPairs> batches,
                             const SpecialIds& specials, Cutter& cutter, bool trains,
                             const TrainingFor& training_for) {
  std::set<std::size_t> given_up;
  for (std::int64_t retries = 0;; ++retries) {
    Cut cut = cutter.cut(batches, trains, given_up);
    PassTotals totals{.skipped_pairs = std::ssize(cut.too_large), .retries = retries};
    const Piece* failed =
        cut.pieces.empty() ? nullptr : run_pieces(model, cut, specials, training_for(cut), totals);
    if (failed == nullptr) return {.totals = totals, .too_large = std::move(cut.too_large)};
    if (trains) {
      ops::forget_failed_backward();
      model.parameters().zero_gradients();
    }
    // Even a pair that cannot shrink gets a second try, in case the shortage has passed.
    if (retries == 0 || failed->end - failed->begin > 1 || failed->kind == PassKind::training) {
      const std::uint64_t largest = std::ranges::max(cut.pieces, {}, &Piece::bytes).bytes;
      cutter.lower_piece_bytes(std::min(largest, cutter.piece_bytes()) / 4 * 3);
      log::warning("A piece ran out of memory; starting over with pieces of up to {}",
                   format_bytes(cutter.piece_bytes()));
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

PassResult accumulate_gradients(const Transformer& model, std::span<const EncodedPairs> batches,
                                const SpecialIds& specials, Cutter& cutter,
                                const LossOptions& options, std::uint64_t seed, std::int64_t step) {
  const auto training_for = [&](const Cut& cut) {
    std::uint64_t count = 0;
    for (const Piece& piece : cut.pieces) {
      count += options.normalization == BatchUnit::tokens ? piece.shape.target_rows
                                                          : piece.end - piece.begin;
    }
    return PieceTraining{
        .objective = {.label_smoothing = options.label_smoothing,
                      .scale = 1 / static_cast<double>(count)},
        .dropout = options.dropout,
        .step_key = derive_key(seed, RandomUse::dropout, {static_cast<std::uint64_t>(step)})};
  };
  return run_with_recovery(model, batches, specials, cutter, /*trains=*/true, training_for);
}

PassResult score_batch(const Transformer& model, const EncodedPairs& batch,
                       const SpecialIds& specials, Cutter& cutter) {
  return run_with_recovery(model, {&batch, 1}, specials, cutter, /*trains=*/false,
                           [](const Cut&) { return std::nullopt; });
}

}  // namespace onmt
