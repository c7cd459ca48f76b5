#pragma once

#include "onmt/ops/dropout.h"
#include "onmt/ops/parameter.h"

namespace onmt::ops {

// Callers should round their number of rows up to a multiple of this: oneDNN generates code for
// each new shape of a bf16 product, and a GPU's tensor cores work in tiles.
std::size_t preferred_row_multiple(at::ScalarType compute_type);

// input: [rows, in]. Returns [rows, out] in the layer's operand type.
at::Tensor linear(const at::Tensor& input, const Linear& layer);

// outer(dropout(relu(inner(input)))), in the layers' operand type.
at::Tensor feed_forward(const at::Tensor& input, const Linear& inner, const Linear& outer,
                        const Dropout& dropout);

}  // namespace onmt::ops
