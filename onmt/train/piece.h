#pragma once

#include <cstdint>
#include <optional>

#include "data/encoded_pairs.h"
#include "onmt/model/transformer.h"
#include "onmt/ops/output_loss.h"

namespace onmt {

// How a piece takes part in a training step.
struct PieceTraining {
  ops::Objective objective;
  DropoutRates dropout;
  std::uint64_t step_key = 0;
  std::size_t first_pair = 0;  // The index in the step of the piece's first pair.
};

// Runs pairs through the model together. In training it adds to the parameters' gradients, and each
// pair's share is the same, up to rounding, however its step is cut into pieces.
ops::LossTotals run_piece(const Transformer& model, const EncodedPairs& pairs,
                          const SpecialIds& specials, const std::optional<PieceTraining>& training);

}  // namespace onmt
