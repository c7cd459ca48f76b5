#pragma once

#include <cstdint>
#include <span>

#include "onmt/ops/cpu/matrix.h"

// A softmax over a vocabulary that is cut into slices. Each kernel runs on the calling thread.
namespace onmt::ops::cpu {

// For one slice: each row's largest logit, and the total of its terms, exp(logit - largest).
// `terms` gets those if it exists. The logits are fp32.
void exponentiate_slice(const Matrix& terms, float* largest, float* totals, const Matrix& logits);

// largest and totals: [slices, rows], fp32. Writes each row's largest logit of all, and the total
// of exp(logit - that). `totals` becomes what turns a slice's terms into probabilities.
void join_slices(float* row_largest, float* row_totals, const Matrix& largest,
                 const Matrix& totals);

struct SliceGradient {
  const float* to_probabilities = nullptr;  // By row, as are the next two.
  std::span<const std::int32_t> targets;    // A row with a negative one gets zeros.
  const float* at_targets = nullptr;        // The gradient there.
  std::size_t first_column = 0;             // The slice's, in the vocabulary.
  float scale = 1;
  float spread = 0;
};

// Turns a slice's terms into scale * probability - spread, except at the targets.
void differentiate_slice(const Matrix& terms, const SliceGradient& gradient);

}  // namespace onmt::ops::cpu
