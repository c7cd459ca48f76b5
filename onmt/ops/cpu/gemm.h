#pragma once

#include <c10/core/ScalarType.h>

#include "onmt/ops/cpu/gemm_kernels.h"

namespace onmt::ops::cpu {

// Whether training's products of this type go to oneDNN and not to our kernel: for bf16, where only
// oneDNN uses the processor's instructions for it, such as Intel's AMX.
bool goes_to_library(c10::ScalarType compute_type);

// About the most that oneDNN's generated code and plans then take.
inline constexpr std::uint64_t kLibraryKernelBytes = 40 << 20;

// As multiply_on_threads, but through oneDNN where that is faster. Autograd does not see these.
void multiply(const Matrix& result, const Factor& left, const Factor& right,
              const Epilogue& epilogue = {});

// Returns false if the build or the processor has no such product.
bool library_product(const Matrix& result, const Factor& left, const Factor& right, bool adds);

}  // namespace onmt::ops::cpu
