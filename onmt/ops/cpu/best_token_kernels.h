#pragma once

#include <span>

#include "onmt/ops/cpu/matrix.h"
#include "onmt/ops/token_choice.h"

namespace onmt::ops::cpu {

// Scores are read in blocks of so many.
inline constexpr std::size_t kBlockColumns = 256;
// The floats that a row carries from slice to slice.
inline constexpr std::int64_t kCarriedFloats = 32;

// Some whole blocks of all rows' scores, or the rest of them. Slices come from first to last.
struct ScoreSlice {
  Matrix scores;
  std::size_t first_token = 0;
  bool is_last = true;
  bool are_normalized = false;
  Matrix carried;  // [rows, kCarriedFloats], unless this is the only slice.
};

// As ops::best_tokens, in one pass over each row; of equals, the lower id comes first. The places
// start empty.
void find_best_tokens(const ScoreSlice& slice, std::span<const TokenRule> rules,
                      std::span<ScoredToken> best);

}  // namespace onmt::ops::cpu
