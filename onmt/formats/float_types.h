#pragma once

#include <ATen/core/Tensor.h>

#include <string_view>

#include "onmt/formats/convert_options.h"

namespace onmt {

// Rounds finite fp32 weights to the nearest values of the type. Throws UsageError, with their name,
// if one is beyond its range.
at::Tensor round_weights(std::string_view name, const at::Tensor& weights, FloatType type);

}  // namespace onmt
