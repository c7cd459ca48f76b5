#include "onmt/runtime/upload.h"

#include <ATen/ops/empty.h>

#include <algorithm>

#include "onmt/runtime/gpu.h"

namespace onmt {

at::Tensor upload(const at::Tensor& values, at::Device device) {
  if (device.is_cuda()) return gpu::copy_ahead(values);
  return values.to(at::TensorOptions(device), /*non_blocking=*/true);
}

at::Tensor upload(std::span<const std::int32_t> indices, at::Device device) {
  const at::Tensor values = at::empty({std::ssize(indices)}, at::kLong);
  std::ranges::copy(indices, values.data_ptr<std::int64_t>());
  return upload(values, device);
}

}  // namespace onmt
