#pragma once

#include <string>

#include "onmt/formats/checkpoint/tensor_file.h"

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

// An fp32 tensor, to be stored as it was read: in int8 with those scales, or in half precision.
void add_narrowed(TensorFileContent& content, const std::string& name, const at::Tensor& tensor,
                  const Narrowing& narrowing);

at::Tensor read_scales(const TensorFile& file, const std::string& name);

// As TensorFile::read_into, also for a matrix that is stored in this way.
void read_plain_or_scaled(const TensorFile& file, const std::string& name,
                          const at::Tensor& destination);

[[nodiscard]] bool has_scaled_rows(const TensorFile& file, const std::string& name);

}  // namespace onmt
