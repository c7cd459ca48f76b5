#pragma once

#include "onmt/ops/cpu/matrix.h"

namespace onmt::ops::cpu {

struct Norm {
  Matrix input;
  Matrix gain;  // One row.
  float epsilon = 0;
  bool centres = true;  // Else the mean counts as 0.
};

// The bias is optional.
void normalize_rows(const Matrix& output, const Norm& norm, const Matrix& bias);

inline constexpr std::size_t kNormRowsPerPart = 64;

// `partial_sums` is fp32 with one row per kNormRowsPerPart rows of the input. Each receives those
// rows' gradients of the gain and then of the bias, side by side; fixed parts keep the total the
// same on any number of threads.
void normalize_rows_backward(const Matrix& input_gradient, const Matrix& partial_sums,
                             const Matrix& output_gradient, const Norm& norm);

}  // namespace onmt::ops::cpu
