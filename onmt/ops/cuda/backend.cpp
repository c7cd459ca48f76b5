#include "onmt/ops/cuda/backend.h"

#include <ATen/ops/empty.h>

#include <stdexcept>
#include <vector>

#include "onmt/ops/base/uploads.h"

namespace onmt::ops::cuda {
namespace {

Launcher current_launcher = nullptr;

Type type_of(const at::Tensor& tensor) {
  if (tensor.scalar_type() == at::kFloat) return Type::fp32;
  if (tensor.scalar_type() == at::kBFloat16) return Type::bf16;
  if (tensor.scalar_type() == at::kHalf) return Type::fp16;
  throw std::logic_error("a CUDA kernel needs fp32, bf16 or fp16");
}

}  // namespace

Backend make_backend() {
  Backend backend;
  add_layer_ops(backend);
  add_linear_ops(backend);
  add_attention_ops(backend);
  add_decoding_ops(backend);
  add_recurrent_ops(backend);
  add_training_ops(backend);
  return backend;
}

void set_launcher(Launcher launcher) {
  current_launcher = launcher;
}

void launch(const Kernel& kernel) {
  if (std::visit([](const auto& each) { return each.blocks(); }, kernel) > 0)
    current_launcher(kernel);
}

Matrix view(const at::Tensor& tensor) {
  if (!tensor.defined()) return {};
  if (tensor.is_cpu() || tensor.dim() > 2 || (tensor.size(-1) > 1 && tensor.stride(-1) != 1))
    throw std::logic_error("a CUDA kernel needs contiguous rows on the device");
  return {.data = tensor.data_ptr(),
          .stride = tensor.stride(0),
          .rows = tensor.dim() == 2 ? static_cast<int>(tensor.size(0)) : 1,
          .columns = static_cast<int>(tensor.size(-1)),
          .type = type_of(tensor)};
}

Matrix view_of(const Parameter* parameter) {
  return parameter == nullptr ? Matrix{} : view(parameter->value);
}

float* gradient_of(const Parameter* parameter) {
  return trains(parameter) ? parameter->gradient.data_ptr<float>() : nullptr;
}

Mask mask_of(const Dropout& dropout, at::Device device) {
  if (!dropout.is_active()) return {};
  const RowKeys& keys = *dropout.row_keys;
  if (!keys.on_device) {
    const std::vector<std::int32_t> bits(keys.values.begin(), keys.values.end());
    keys.on_device = std::make_shared<const DeviceCopy>(device_indices(bits, device));
  }
  return {.row_keys = static_cast<const std::uint32_t*>(keys.on_device->indices.const_data_ptr()),
          .site = dropout.site,
          .threshold = dropout.threshold(),
          .kept_scale = dropout.kept_scale()};
}

at::Tensor empty_beside(const at::Tensor& other, at::IntArrayRef shape, at::ScalarType type) {
  return at::empty(shape, at::TensorOptions(other.device()).dtype(type));
}

}  // namespace onmt::ops::cuda
