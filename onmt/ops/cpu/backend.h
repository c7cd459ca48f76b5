#pragma once

#include "onmt/ops/base/backend.h"
#include "onmt/ops/cpu/kernels/row_kernels.h"

// The CPU back end, for fp32 and bf16. The files in this folder make the ops' tensors and record
// their backward functions. The arithmetic is in `kernels`, and the matrix products are in `gemm`.
namespace onmt::ops::cpu {

// Each enters the ops of one source file, with their footprint, into the table.
void add_layer_ops(Backend& backend);
void add_attention_ops(Backend& backend);
void add_recurrent_ops(Backend& backend);
void add_training_ops(Backend& backend);

// It lacks cached_attention_weights, sample_tokens and sgd_update.
inline Backend make_backend() {
  Backend backend;
  add_layer_ops(backend);
  add_attention_ops(backend);
  add_recurrent_ops(backend);
  add_training_ops(backend);
  return backend;
}

// The passes of a linear layer, outside autograd, for the ops that contain one. Inputs and
// gradients are contiguous and have the layer's compute type.

// The view of a parameter's value, which does not exist if the parameter is null.
Matrix view_of(const Parameter* parameter);

// Returns an fp32 or bf16 matrix in the layer's compute type: itself, or a copy.
at::Tensor to_compute_type(const at::Tensor& matrix, const Linear& layer);

// input x transpose(weight) + bias: [rows, out]. It uses the packed weight if there is one.
at::Tensor linear_forward(const at::Tensor& input, const Linear& layer);

// output_gradient x weight, followed by `transform`: [rows, in].
at::Tensor linear_input_gradient(const at::Tensor& output_gradient, const Linear& layer,
                                 at::ScalarType result_type, const RowTransform& transform = {});

// Adds to the gradients of the layer's parameters that train. `output_gradient` may cover only some
// of the outputs, from `first_output` on.
void add_linear_gradients(const Matrix& output_gradient, const Matrix& input, const Linear& layer,
                          std::size_t first_output = 0);

}  // namespace onmt::ops::cpu
