#pragma once

#include "onmt/ops/cpu/matrix.h"
#include "onmt/ops/cpu/row_kernels.h"

// The matrix products of training. Factors are laid out for the vector unit block by block, while
// they are in cache, so no code is generated and nothing is kept between calls. An element's sum is
// made in fp32, in an order that depends on the depth alone.
namespace onmt::ops::cpu {

struct Factor {
  Matrix stored;
  bool is_transposed = false;
};

// What happens to a product's sums while they are in registers.
struct Epilogue {
  bool adds = false;       // To the result, which is then fp32, in place of a transform.
  RowTransform transform;  // Its matrices are not the result.
  // Optional, for a transposed left factor: one fp32 row, to which the stored rows are added.
  Matrix left_sums;
};

// Computes a rectangle of left x right on the calling thread. The factors are both fp32 or both
// bf16, and not empty; the result is fp32 or of their type. The columns start and end at multiples
// of kColumnMultiple, or at the result's end.
void multiply_part(const Matrix& result, const Factor& left, const Factor& right,
                   const Epilogue& epilogue, RowRange rows, RowRange columns);

inline constexpr std::size_t kColumnMultiple = 64;

// Whether that uses the processor's own bf16 instructions; if not, it emulates them.
bool kernel_has_bf16();

}  // namespace onmt::ops::cpu
