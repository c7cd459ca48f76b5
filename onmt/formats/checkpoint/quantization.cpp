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

at::Tensor checked_scales(const TensorFile& file, const std::string& name, std::int64_t rows) {
  at::Tensor scales = at::empty({rows}, at::kFloat);
  file.read_into(name + kScalesSuffix, scales);
  const auto is_usable = [](float scale) { return std::isfinite(scale) && scale > 0; };
  if (!std::ranges::all_of(elements_of(scales), is_usable))
    file.refuse(fmt::format("tensor {} has a scale that is not a positive number", name));
  return scales;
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

std::vector<std::string> tensors_of_weight(const TensorFile& file, const std::string& name) {
  if (!has_scaled_rows(file, name)) return {name};
  return {name + kValuesSuffix, name + kScalesSuffix};
}

at::ScalarType stored_type(const TensorFile& file, const std::string& name) {
  return has_scaled_rows(file, name) ? at::kChar : file.type_of(name);
}

void read_narrow(const TensorFile& file, const std::string& name, const ops::Parameter& parameter) {
  const at::Tensor& value = parameter.value;
  const bool is_scaled = has_scaled_rows(file, name);
  const std::string tensor = is_scaled ? name + kValuesSuffix : name;
  const at::Tensor scales = is_scaled ? checked_scales(file, name, value.size(0)) : at::Tensor();
  if (is_scaled && parameter.row_scales.defined()) {
    file.read_into(tensor, value);
    parameter.row_scales.copy_(scales);
    return;
  }
  file.require_shape(tensor, value.sizes());
  file.stream(tensor).read_rows([&](const at::Tensor& rows, std::int64_t first) {
    const auto own = [&](const at::Tensor& all) { return all.narrow(0, first, rows.size(0)); };
    if (is_scaled) rows.div_(own(scales).unsqueeze(1));
    if (!rows.isfinite().all().item<bool>())
      file.refuse(fmt::format("tensor {} is not finite", name));
    if (!parameter.row_scales.defined()) {
      const bool is_half = value.scalar_type() == at::kHalf;
      own(value).copy_(
          round_weights(name, rows, is_half ? FloatType::float16 : FloatType::bfloat16));
      return;
    }
    const ScaledRows scaled = scale_rows(rows);
    own(value).copy_(scaled.values);
    own(parameter.row_scales).copy_(scaled.scales);
  });
}

bool has_scaled_rows(const TensorFile& file, const std::string& name) {
  return file.has_tensor(name + kValuesSuffix);
}

std::optional<ScaledRows> read_scaled_rows(const TensorFile& file, const std::string& name,
                                           at::IntArrayRef shape) {
  if (!has_scaled_rows(file, name)) return std::nullopt;
  ScaledRows rows{.values = at::empty(shape, at::kChar),
                  .scales = checked_scales(file, name, shape[0])};
  file.read_into(name + kValuesSuffix, rows.values);
  return rows;
}

void read_plain_or_scaled(const TensorFile& file, const std::string& name,
                          const at::Tensor& destination) {
  if (!has_scaled_rows(file, name)) {
    file.read_into(name, destination);
    return;
  }
  if (destination.dim() != 2) file.refuse(fmt::format("tensor {} is int8, but no matrix", name));
  const at::Tensor scales = checked_scales(file, name, destination.size(0));
  file.read_into(name + kValuesSuffix, destination);
  destination.div_(scales.to(destination.device()).unsqueeze(1));
}

}  // namespace onmt
