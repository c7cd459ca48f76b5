#pragma once

#include <cstdint>

#include "onmt/ops/cpu/matrix.h"
#include "onmt/ops/dropout.h"

namespace onmt::ops {

// x times the normal distribution at x, and x times its sigmoid.
enum class Smooth : std::uint8_t { gelu, swish };

namespace cpu {

// dropout(function(input) * factor).
struct Activation {
  Matrix input;
  Matrix factor;  // Optional.
  Smooth function = Smooth::gelu;
  Dropout dropout;
};

void activate_rows(const Matrix& output, const Activation& activation);
void activate_rows_backward(const Matrix& input_gradient, const Matrix& factor_gradient,
                            const Matrix& output_gradient, const Activation& activation);

}  // namespace cpu
}  // namespace onmt::ops
