#pragma once

#include "onmt/ops/cpu/matrix.h"
#include "onmt/ops/dropout.h"

// Kernels that treat each element alone. An output may be the same matrix as an input.
namespace onmt::ops::cpu {

struct RowTransform {
  Matrix bias;  // One row; optional.
  bool relu = false;
  Dropout dropout;
  // Optional. Values are scaled where it is positive, and 0 elsewhere. With the result of ReLU and
  // dropout here, that is the backward pass of both, since either leaves a 0 where nothing passes.
  Matrix gate;
  float gate_scale = 1;
  Matrix residual;  // Optional; fp32.

  [[nodiscard]] bool acts() const {
    return bias.exists() || relu || dropout.is_active() || gate.exists() || residual.exists();
  }
};

// output = residual + gate(dropout(relu(input + bias))), with the parts that `transform` has.
void transform_rows(const Matrix& output, const Matrix& input, const RowTransform& transform);

// Adds the rows of `input` to the one row of `sums`, in the same order on any number of threads.
void add_column_sums(const Matrix& sums, const Matrix& input);

}  // namespace onmt::ops::cpu
