#include "onmt/train/step.h"

#include <algorithm>
#include <cmath>

#include "data/random.h"

namespace onmt {

void PassTotals::add_piece(const EncodedPairs& piece, const ops::LossTotals& piece_loss) {
  *this += {.loss = piece_loss,
            .pairs = static_cast<std::int64_t>(piece.size()),
            .source_tokens = static_cast<std::int64_t>(piece.source_tokens()),
            .pieces = 1};
}

PassTotals& PassTotals::operator+=(const PassTotals& other) {
  loss += other.loss;
  pairs += other.pairs;
  source_tokens += other.source_tokens;
  pieces += other.pieces;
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

PassTotals accumulate_gradients(const Transformer& model, std::span<const EncodedPairs> batches,
                                const SpecialIds& specials, const LossOptions& options,
                                std::uint64_t seed, std::int64_t step) {
  std::size_t count = 0;
  for (const EncodedPairs& batch : batches) {
    count += options.normalization == BatchUnit::tokens ? batch.predicted_tokens() : batch.size();
  }
  PieceTraining training{
      .objective = {.label_smoothing = options.label_smoothing,
                    .scale = 1 / static_cast<double>(count)},
      .dropout = options.dropout,
      .step_key = derive_key(seed, RandomUse::dropout, {static_cast<std::uint64_t>(step)})};
  PassTotals totals;
  for (const EncodedPairs& batch : batches) {
    totals.add_piece(batch, run_piece(model, batch, specials, training));
    training.first_pair += batch.size();
  }
  return totals;
}

}  // namespace onmt
