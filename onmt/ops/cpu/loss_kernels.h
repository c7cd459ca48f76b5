#pragma once

#include <cstdint>
#include <span>

#include "onmt/ops/cpu/matrix.h"

namespace onmt::ops::cpu {

struct RowScore {
  float negative_log_likelihood = 0;
  bool is_correct = false;
};

struct SoftmaxLoss {
  Matrix logits;                          // fp32; used as scratch space.
  std::span<const std::int32_t> targets;  // One per row; a negative one does not count.
  float label_smoothing = 0;
  float gradient_scale = 1;
};

// Scores each row. If `gradient` exists it receives the smoothed loss's gradient with respect to
// the logits; it may be the logits' own matrix.
void score_rows(std::span<RowScore> scores, const Matrix& gradient, const SoftmaxLoss& loss);

}  // namespace onmt::ops::cpu
