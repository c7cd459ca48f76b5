#include "onmt/formats/checkpoint/quantization.h"

#include <ATen/ops/empty.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "data/base/errors.h"

namespace onmt {
namespace {

constexpr const char* kValuesSuffix = ".int8";
constexpr const char* kScalesSuffix = ".scale";

std::span<float> elements_of(const at::Tensor& vector) {
  return {vector.data_ptr<float>(), static_cast<std::size_t>(vector.numel())};
}

float scale_for(float largest) {
  // For a row of nearly zeros the quotient is infinite.
  return largest == 0 ? 1 : std::min(127 / largest, std::numeric_limits<float>::max());
}

}  // namespace

at::Tensor round_weights(std::string_view name, const at::Tensor& weights, FloatType type) {
  if (type == FloatType::float32) return weights;
  const bool is_half = type == FloatType::float16;
  at::Tensor rounded = weights.to(is_half ? at::kHalf : at::kBFloat16);
  if (rounded.isfinite().all().item<bool>()) return rounded;
  throw UsageError(fmt::format(
      "quantization: {} has a weight of size {:g}, too large for {}; use {}", name,
      weights.abs().max().item<float>(), name_of(type), is_half ? "bfloat16 or int8" : "float32"));
}

ScaledRows scale_rows(const at::Tensor& matrix) {
  const at::Tensor scales = matrix.abs().amax(1);
  for (float& scale : elements_of(scales)) scale = scale_for(scale);
  return {.values = matrix.mul(scales.unsqueeze(1)).round_().to(at::kChar), .scales = scales};
}

void add_scaled_rows(TensorFileContent& content, const std::string& name, const ScaledRows& rows) {
  content.tensors.emplace_back(name + kValuesSuffix, rows.values);
  content.tensors.emplace_back(name + kScalesSuffix, rows.scales);
}

void add_narrowed(TensorFileContent& content, const std::string& name, const at::Tensor& tensor,
                  const Narrowing& narrowing) {
  const bool is_scaled = narrowing.row_scales.defined();
  content.narrowed[is_scaled ? name + kValuesSuffix : name] = narrowing;
  if (is_scaled) {
    add_scaled_rows(content, name, {.values = tensor, .scales = narrowing.row_scales});
  } else {
    content.tensors.emplace_back(name, tensor);
  }
}

at::Tensor read_scales(const TensorFile& file, const std::string& name) {
  return file.read(name + kScalesSuffix);
}

bool has_scaled_rows(const TensorFile& file, const std::string& name) {
  return file.has_tensor(name + kValuesSuffix);
}

void read_plain_or_scaled(const TensorFile& file, const std::string& name,
                          const at::Tensor& destination) {
  if (!has_scaled_rows(file, name)) {
    file.read_into(name, destination);
    return;
  }
  if (destination.dim() != 2) file.refuse(fmt::format("tensor {} is int8, but no matrix", name));
  const at::Tensor scales = at::empty({destination.size(0)}, at::kFloat);
  file.read_into(name + kScalesSuffix, scales);
  const auto is_usable = [](float scale) { return std::isfinite(scale) && scale > 0; };
  if (!std::ranges::all_of(elements_of(scales), is_usable))
    file.refuse(fmt::format("tensor {} has a scale that is not a positive number", name));
  file.read_into(name + kValuesSuffix, destination);
  destination.div_(scales.to(destination.device()).unsqueeze(1));
}

}  // namespace onmt
