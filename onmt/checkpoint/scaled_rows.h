#pragma once

#include <string>

#include "onmt/checkpoint/tensor_file.h"

// A matrix as int8, with one scale for each row.
namespace onmt {

struct ScaledRows {
  at::Tensor values;  // [rows, columns], int8: the matrix times its row's scale, rounded to even.
  at::Tensor
      scales;  // [rows], fp32: 127 over the row's largest magnitude, or 1 for a row of zeros.
};

// `matrix` is fp32 and finite.
ScaledRows scale_rows(const at::Tensor& matrix);

// No tensor gets the matrix's own name, so a reader that knows nothing of scales cannot take the
// integers for it.
void add_scaled_rows(TensorFileContent& content, const std::string& name, const ScaledRows& rows);

[[nodiscard]] bool has_scaled_rows(const TensorFile& file, const std::string& name);

// `destination` is fp32, on any device. Throws DataError if a shape or a scale is wrong.
void read_scaled_rows(const TensorFile& file, const std::string& name,
                      const at::Tensor& destination);

}  // namespace onmt
