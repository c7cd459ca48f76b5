#pragma once

#include <ATen/core/Tensor.h>

#include "onmt/ops/cpu/product_kernels.h"

namespace onmt::ops::cpu {

// Whether training's products of this type go to oneDNN and not to our kernel: for bf16, where only
// oneDNN uses the processor's instructions for it, such as Intel's AMX.
bool goes_to_library(at::ScalarType operand_type);

// About the most that oneDNN's generated code and plans then take.
inline constexpr std::uint64_t kLibraryKernelBytes = 40 << 20;

// left: [m, k] and right: [k, n], both fp32 or both bf16, each contiguous or a contiguous matrix
// transposed. result: [m, n], contiguous, fp32 or the operands' type. Sums are made in fp32.
// Autograd does not see these.
void multiply(const at::Tensor& result, const at::Tensor& left, const at::Tensor& right,
              const Epilogue& epilogue = {});

// The same through oneDNN. Returns false if the build or the processor has no such product.
bool library_product(const at::Tensor& result, const at::Tensor& left, const at::Tensor& right,
                     bool adds);

}  // namespace onmt::ops::cpu
