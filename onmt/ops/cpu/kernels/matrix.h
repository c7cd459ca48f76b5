#pragma once

#include <cstddef>

#include "onmt/ops/base/types.h"
#include "onmt/runtime/threads.h"

// The kernels see tensors through these views (tensor_view.h makes them), which keeps LibTorch's
// headers out of files that are compiled once per instruction set. Kernels compute in fp32 whatever
// the stored type.
namespace onmt::ops::cpu {

// Contiguous fp32 or bf16 elements.
struct Row {
  void* data = nullptr;
  bool is_bf16 = false;

  [[nodiscard]] Row from(std::size_t column) const {
    return {.data = static_cast<std::byte*>(data) + (column * (is_bf16 ? 2 : 4)),
            .is_bf16 = is_bf16};
  }
};

// It does not own its elements. An optional matrix that is absent has a null pointer.
struct Matrix {
  Row start;
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::size_t stride = 0;  // Elements between rows.

  [[nodiscard]] bool exists() const { return start.data != nullptr; }
  [[nodiscard]] Row row(std::size_t index) const { return start.from(index * stride); }
  [[nodiscard]] Matrix part(RowRange some_rows, RowRange some_columns) const {
    return {.start = row(some_rows.begin).from(some_columns.begin),
            .rows = some_rows.count,
            .columns = some_columns.count,
            .stride = stride};
  }
  [[nodiscard]] Matrix of_rows(RowRange some) const { return part(some, {.count = columns}); }
  // The fewest rows that are worth a thread of their own.
  [[nodiscard]] std::size_t grain() const { return (8192 / (columns + 1)) + 1; }
};

// Calls body(row) for each row of the matrix, on several threads if that pays.
template <class Body>
void for_each_row(const Matrix& matrix, const Body& body) {
  parallel_for(matrix.rows, matrix.grain(), [&](std::size_t begin, std::size_t end) {
    for (std::size_t row = begin; row < end; ++row) body(row);
  });
}

}  // namespace onmt::ops::cpu
