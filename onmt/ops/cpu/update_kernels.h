#pragma once

#include "onmt/ops/cpu/matrix.h"

namespace onmt::ops::cpu {

// Of one row, in the same order on any number of threads.
double sum_of_squares(const Matrix& values);

// Each is one row of the same length; all but `operand` are fp32.
struct AdamBuffers {
  Matrix value;
  Matrix operand;  // Optional: receives a copy of the new value.
  Matrix gradient;
  Matrix mean;
  Matrix mean_square;
};

struct AdamFactors {
  float gradient_scale;
  float mean_rate;        // 1 - beta1.
  float square_rate;      // 1 - beta2.
  float step_size;        // With the mean's bias correction.
  float root_correction;  // Of the mean square's bias, applied to its root.
  float epsilon;
  float penalty;  // Times the value, it is added to the gradient.
  float kept;     // The share of the value that decoupled weight decay leaves.
};

// Updates the value and moments, and zeroes the gradient, in one pass.
void apply_adam(const AdamBuffers& buffers, const AdamFactors& factors);

}  // namespace onmt::ops::cpu
