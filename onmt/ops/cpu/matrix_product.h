#pragma once

#include <ATen/core/Tensor.h>

namespace onmt::ops::cpu {

// About the most that the generated code and plans of bf16 products take.
inline constexpr std::uint64_t kBf16KernelBytes = 40 << 20;

// left: [m, k] and right: [k, n], both fp32 or both bf16, each contiguous or a contiguous matrix
// transposed. result: [m, n], contiguous, fp32 or the operands' type. Sums are made in fp32.
// Autograd does not see these.
void multiply(const at::Tensor& result, const at::Tensor& left, const at::Tensor& right);
void multiply_and_add(const at::Tensor& result, const at::Tensor& left, const at::Tensor& right);

}  // namespace onmt::ops::cpu
