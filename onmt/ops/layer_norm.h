#pragma once

#include "onmt/ops/parameter.h"

namespace onmt::ops {

// input: [rows, width], fp32. The norm has a bias. Computes in fp32 and returns `result_type`.
at::Tensor layer_norm(const at::Tensor& input, const Affine& norm, double epsilon,
                      at::ScalarType result_type);

}  // namespace onmt::ops
