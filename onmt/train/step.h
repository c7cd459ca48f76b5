#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "onmt/recipe/train_options.h"
#include "onmt/train/piece.h"

namespace onmt {

// What a pass over some pairs amounted to.
struct PassTotals {
  ops::LossTotals loss;
  std::int64_t pairs = 0;
  std::int64_t source_tokens = 0;
  std::int64_t pieces = 0;
  std::int64_t skipped_pairs = 0;  // Too large for memory; not among `pairs`.
  std::int64_t retries = 0;        // After a failed allocation.

  PassTotals& operator+=(const PassTotals& other);

  [[nodiscard]] std::int64_t tokens() const { return source_tokens + loss.tokens; }
  // These are NaN if there are no tokens.
  [[nodiscard]] double cross_entropy() const;
  [[nodiscard]] double perplexity() const;
  [[nodiscard]] double accuracy_percent() const;
};

struct PassResult {
  PassTotals totals;
  std::vector<Piece> too_large;  // They point into the batches.
};

// Both run batches through the model in pieces that fit. If an allocation fails all the same, they
// start over with a smaller cut, which the cutter remembers; a pair that fails alone is skipped.

// Takes the parameters' gradients from zero to those of a step. The loss is summed over all pieces
// and divided by a count that is taken from their lengths beforehand. With no piece, nothing is.
PassResult accumulate_gradients(const Transformer& model, std::span<const EncodedPairs> batches,
                                const SpecialIds& specials, Cutter& cutter,
                                const LossOptions& options, std::uint64_t seed, std::int64_t step);

// Without gradients or dropout.
PassResult score_batch(const Transformer& model, const EncodedPairs& batch,
                       const SpecialIds& specials, Cutter& cutter);

}  // namespace onmt
