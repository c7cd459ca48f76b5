#pragma once

#include <c10/core/ScalarType.h>

#include <cstdint>

#include "onmt/ops/cpu/gemm/gemm_kernels.h"

// The matrix products of training: result = left x right, followed by the epilogue. Autograd does
// not see them. The operands are both fp32 or both bf16; see also rounds_products_to_int16.
namespace onmt::ops::cpu {

// Runs on oneDNN where that is faster, and else as parallel_gemm.
void gemm(const Matrix& result, const GemmOperand& left, const GemmOperand& right,
          const Epilogue& epilogue = {});

// Our own kernel, shared among the threads.
void parallel_gemm(const Matrix& result, const GemmOperand& left, const GemmOperand& right,
                   const Epilogue& epilogue);

// The room for a right operand's KeptPanels, which is the same on every processor.
std::size_t kept_panel_bytes(std::size_t depth, std::size_t columns, c10::ScalarType type);

// About the most memory that oneDNN's generated code and plans take when training in this type. It
// is 0 if `gemm` does not use oneDNN for the type.
std::uint64_t onednn_cache_bytes(c10::ScalarType compute_type);

}  // namespace onmt::ops::cpu
