#pragma once

#include <ATen/core/Tensor.h>

#include <stdexcept>

#include "onmt/ops/cpu/kernels/matrix.h"

// The bridge from LibTorch's tensors to the kernels' views.
namespace onmt::ops::cpu {

// `tensor` is on the CPU, has contiguous rows, and outlives the view. A vector becomes one row, and
// an undefined tensor becomes a matrix that does not exist.
inline Matrix view(const at::Tensor& tensor) {
  if (!tensor.defined()) return {};
  const bool is_bf16 = tensor.scalar_type() == at::kBFloat16;
  if (!tensor.is_cpu() || tensor.dim() > 2 || (tensor.size(-1) > 1 && tensor.stride(-1) != 1) ||
      (!is_bf16 && tensor.scalar_type() != at::kFloat)) {
    throw std::logic_error("a kernel needs contiguous rows of fp32 or bf16 on the CPU");
  }
  return {.start = {.data = tensor.data_ptr(), .is_bf16 = is_bf16},
          .rows = tensor.dim() == 2 ? static_cast<std::size_t>(tensor.size(0)) : 1,
          .columns = static_cast<std::size_t>(tensor.size(-1)),
          .stride = static_cast<std::size_t>(tensor.stride(0))};
}

}  // namespace onmt::ops::cpu
