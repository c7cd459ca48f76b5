#pragma once

#include "onmt/ops/parameter.h"

namespace onmt::ops {

// input: [rows, width], fp32. Computes in fp32 and returns `result_type`. A norm without a bias is
// RMS norm, which does not subtract the mean.
at::Tensor layer_norm(const at::Tensor& input, const Linear& norm, double epsilon,
                      at::ScalarType result_type);

}  // namespace onmt::ops
