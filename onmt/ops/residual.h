#pragma once

#include <ATen/core/Tensor.h>

#include "onmt/ops/dropout.h"

namespace onmt::ops {

// input: [rows, width], fp32.
at::Tensor drop_out(const at::Tensor& input, const Dropout& dropout);

// stream + dropout(branch). Both are [rows, width]; the stream and the result are fp32.
at::Tensor add_residual(const at::Tensor& stream, const at::Tensor& branch, const Dropout& dropout);

}  // namespace onmt::ops
