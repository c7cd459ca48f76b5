#pragma once

#include "onmt/ops/cpu/kernels/matrix.h"
#include "onmt/ops/cpu/kernels/row_kernels.h"

// Our own gemm (matrix product) for training. Operands are packed for the vector unit block by
// block, while they are in cache, so no code is generated and nothing need be kept between calls.
// An element's sum is made in fp32, in an order that depends on the depth alone.
namespace onmt::ops::cpu {

// Room in which a right operand stays packed, for many products with few rows. The first product
// fills it. The operand must not change afterwards, and no left operand may be transposed.
struct KeptPanels {
  void* room = nullptr;  // Of kept_panel_bytes, aligned to 64.
  bool are_filled = false;
};

struct GemmOperand {
  Matrix stored;
  bool is_transposed = false;
  KeptPanels* kept = nullptr;  // Optional.
};

// What happens to a product's sums while they are in registers.
struct Epilogue {
  bool adds = false;       // Adds to the result, which is fp32; there is then no transform.
  RowTransform transform;  // None of its matrices may be the result.
  // Optional, for a transposed left operand: one fp32 row, to which its stored rows are added.
  // That is a bias's gradient, as a by-product of the weight's.
  Matrix left_sums;
};

// Compute a rectangle of left x right on the calling thread. The operands have the type in the
// name, and are not empty; the result is fp32 or of their type. The columns start and end at
// multiples of kColumnMultiple, or at the result's end.
void gemm_part_fp32(const Matrix& result, const GemmOperand& left, const GemmOperand& right,
                    const Epilogue& epilogue, RowRange rows, RowRange columns);
void gemm_part_bf16(const Matrix& result, const GemmOperand& left, const GemmOperand& right,
                    const Epilogue& epilogue, RowRange rows, RowRange columns);
// The same for fp32 operands, which are rounded to int16 as they are packed. An element's error is
// at most 2^-16 of the Euclidean length of its row (left) or column (right), taken over a block of
// at most 512 elements.
void gemm_part_int16(const Matrix& result, const GemmOperand& left, const GemmOperand& right,
                     const Epilogue& epilogue, RowRange rows, RowRange columns);

inline constexpr std::size_t kColumnMultiple = 64;

// Makes about `count` fp32 multiply-adds that touch no memory, to measure the processor's peak. The
// result means nothing.
float multiply_in_registers(std::size_t count);

// Whether gemm_part_bf16 uses the processor's own bf16 instructions; if not, it emulates them.
bool kernel_has_bf16();

}  // namespace onmt::ops::cpu
