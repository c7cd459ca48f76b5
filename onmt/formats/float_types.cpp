#include "onmt/formats/float_types.h"

#include <fmt/format.h>

#include "data/base/errors.h"

namespace onmt {

at::Tensor round_weights(std::string_view name, const at::Tensor& weights, FloatType type) {
  if (type == FloatType::float32) return weights;
  const bool is_half = type == FloatType::float16;
  at::Tensor rounded = weights.to(is_half ? at::kHalf : at::kBFloat16);
  if (rounded.isfinite().all().item<bool>()) return rounded;
  throw UsageError(fmt::format(
      "quantization: {} has a weight of size {:g}, too large for {}; use {}", name,
      weights.abs().max().item<float>(), name_of(type), is_half ? "bfloat16 or int8" : "float32"));
}

}  // namespace onmt
