#pragma once

#include <cstdint>
#include <span>

#include "onmt/ops/base/types.h"
#include "onmt/ops/cpu/kernels/attention_kernels.h"
#include "onmt/ops/cpu/kernels/matrix.h"

// Kernels for a step of decoding: attention through the cache, and the choice of the best tokens.
// They allocate nothing, unless a sentence or a beam is very large.
namespace onmt::ops::cpu {

// As ops::store_in_cache.
void store_rows(const Matrix& cache, std::span<const std::int32_t> rows, const Matrix& input);

// Attention with a few queries in each group. Keys and values are read in place from the cache.
void attend_cached(const Matrix& output, const QueryKeyValue& inputs, const CachedLayout& layout);

// Scores are read in blocks of this many columns.
inline constexpr std::size_t kBlockColumns = 256;
// The floats in which a row's running softmax is carried from one slice to the next.
inline constexpr std::int64_t kCarriedFloats = 32;

// A range of columns of all rows' scores. Slices come from first to last, and each but the last is
// a whole number of blocks.
struct ScoreSlice {
  Matrix scores;
  std::size_t first_token = 0;
  bool is_last = true;
  bool are_normalized = false;
  Matrix carried;  // [rows, kCarriedFloats], unless this is the only slice.
};

// As ops::best_tokens, in one pass over each row; among equal scores the lower id comes first.
// `best` must be empty before the first slice.
void find_best_tokens(const ScoreSlice& slice, std::span<const TokenRule> rules,
                      std::span<ScoredToken> best);

}  // namespace onmt::ops::cpu
