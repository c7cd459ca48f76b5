#pragma once

#include <string>

#include "onmt/formats/checkpoint/quantization_options.h"
#include "onmt/formats/checkpoint/tensor_file.h"
#include "onmt/model/parameter_set.h"

// Weights in smaller types: 16-bit floats, and matrices as int8 with one scale for each row.
namespace onmt {

// Rounds finite fp32 weights to the nearest values of the type. Throws UsageError, with their name,
// if one is beyond its range.
at::Tensor round_weights(std::string_view name, const at::Tensor& weights, FloatType type);

// `matrix` is fp32 and finite. A row's scale is 127 over its largest magnitude, or 1 for a row of
// zeros, and the products are rounded to even.
ScaledRows scale_rows(const at::Tensor& matrix);

// Adds {name}.int8 and {name}.scale. No tensor gets the matrix's own name, so a reader that knows
// nothing of scales cannot take the integers for it.
void add_scaled_rows(TensorFileContent& content, const std::string& name, const ScaledRows& rows);

// Adds an fp32 tensor that is to be stored in the smaller type that it was read from.
void add_narrowed(TensorFileContent& content, const std::string& name, const at::Tensor& tensor,
                  const Narrowing& narrowing);

at::Tensor read_scales(const TensorFile& file, const std::string& name);

// Nothing unless the matrix, which must have that shape, is stored in this way.
std::optional<ScaledRows> read_scaled_rows(const TensorFile& file, const std::string& name,
                                           at::IntArrayRef shape);

// As TensorFile::read_into, also for a matrix that is stored in this way.
void read_plain_or_scaled(const TensorFile& file, const std::string& name,
                          const at::Tensor& destination);

// Reads a matrix of any stored type into a narrow parameter, a few rows at a time. If the types are
// the same, so are the values.
void read_narrow(const TensorFile& file, const std::string& name, const ops::Parameter& parameter);

// The names of the tensors that hold a weight: its own, or those of its integers and its scales.
std::vector<std::string> tensors_of_weight(const TensorFile& file, const std::string& name);

// The type that a weight is stored in, whether it is scaled or not.
at::ScalarType stored_type(const TensorFile& file, const std::string& name);

[[nodiscard]] bool has_scaled_rows(const TensorFile& file, const std::string& name);

}  // namespace onmt
