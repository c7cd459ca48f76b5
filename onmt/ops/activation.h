#pragma once

#include <ATen/core/Tensor.h>

#include "onmt/ops/cpu/activation_kernels.h"

namespace onmt::ops {

// dropout(function(input) * factor), where `factor` may be undefined. Both are [rows, width], of
// one type, as is the result.
at::Tensor activate(const at::Tensor& input, const at::Tensor& factor, Smooth function,
                    const Dropout& dropout);

}  // namespace onmt::ops
