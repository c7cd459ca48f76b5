#pragma once

#include <cstdint>
#include <span>

#include "onmt/recipe/train_options.h"
#include "onmt/train/piece.h"

namespace onmt {

// What a pass over some pairs amounted to.
struct PassTotals {
  ops::LossTotals loss;
  std::int64_t pairs = 0;
  std::int64_t source_tokens = 0;
  std::int64_t pieces = 0;

  void add_piece(const EncodedPairs& piece, const ops::LossTotals& piece_loss);
  PassTotals& operator+=(const PassTotals& other);

  // These are NaN if there are no tokens.
  [[nodiscard]] double cross_entropy() const;
  [[nodiscard]] double perplexity() const;
  [[nodiscard]] double accuracy_percent() const;
};

// Adds a step's gradients to the parameters'. The loss is summed over all batches and divided by a
// count that is taken from their lengths beforehand. No batch is empty.
PassTotals accumulate_gradients(const Transformer& model, std::span<const EncodedPairs> batches,
                                const SpecialIds& specials, const LossOptions& options,
                                std::uint64_t seed, std::int64_t step);

}  // namespace onmt
