#pragma once

#include "onmt/ops/cpu/matrix.h"
#include "onmt/ops/dropout.h"

// Kernels that treat each element alone. An output may be the same matrix as an input.
namespace onmt::ops::cpu {

struct RowTransform {
  Matrix bias;  // One row; optional.
  bool relu = false;
  Dropout dropout;
  Matrix residual;  // Optional.
};

// output = residual + dropout(relu(input + bias)), with the parts that `transform` has.
void transform_rows(const Matrix& output, const Matrix& input, const RowTransform& transform);

// gradient *= scale where `activated` is positive, and 0 elsewhere: the backward pass of ReLU and
// dropout together, since either leaves a 0 where no gradient passes.
void mask_by_activation(const Matrix& gradient, const Matrix& activated, float scale);

// Adds the rows of `input` to the one row of `sums`, in the same order on any number of threads.
void add_column_sums(const Matrix& sums, const Matrix& input);

}  // namespace onmt::ops::cpu
