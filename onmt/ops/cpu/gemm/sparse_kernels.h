#pragma once

#include <cstdint>

#include "onmt/ops/cpu/kernels/matrix.h"

// Products with a matrix that is mostly zeros. All matrices are fp32, and results are the same on
// any number of threads.
namespace onmt::ops::cpu {

// Compressed sparse rows. It owns nothing.
struct SparseRows {
  std::size_t rows = 0;
  std::int32_t* starts = nullptr;  // [rows + 1]: where each row's entries begin.
  std::int32_t* columns = nullptr;
  float* values = nullptr;
};

// These products beat gemm if at most one element in this many is not zero.
std::size_t least_sparsity();

// Writes how many elements of each row are not zero.
void count_entries(std::int32_t* counts, const Matrix& dense);

// Fills in the columns and values, for the starts that `sparse` has.
void compress_rows(const SparseRows& sparse, const Matrix& dense);

// `to` has a row for each column of `from`, and room for as many entries.
void transpose_sparse(const SparseRows& to, const SparseRows& from);

// result = left x right, or with `adds`, result += that.
void multiply_sparse(const Matrix& result, const SparseRows& left, const Matrix& right, bool adds);

// Sets the entries of `result` to those of scale * left x transpose(right).
void multiply_sampled(const SparseRows& result, const Matrix& left, const Matrix& right,
                      float scale);

// to = transpose(from), or with `adds`, to += that.
void transpose_dense(const Matrix& to, const Matrix& from, bool adds);

}  // namespace onmt::ops::cpu
