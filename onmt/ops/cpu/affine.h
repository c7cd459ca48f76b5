#pragma once

#include "onmt/ops/cpu/row_kernels.h"
#include "onmt/ops/parameter.h"

// The passes of a linear layer, outside autograd, for the ops that contain one. Inputs and
// gradients are contiguous and have the layer's operand type.
namespace onmt::ops::cpu {

// Does not exist if the layer has no bias.
Matrix bias_of(const Linear& layer);

// An fp32 or bf16 matrix in the layer's operand type: itself, or a copy.
at::Tensor operand_for(const Linear& layer, const at::Tensor& matrix);

// input x transpose(weight) + bias, and then the rest of `transform`: [rows, out].
at::Tensor weigh(const at::Tensor& input, const Linear& layer, at::ScalarType result_type,
                 RowTransform transform = {});

// The same in the operand type, with a packed weight if there is one.
at::Tensor affine_forward(const at::Tensor& input, const Linear& layer);

// Adds to the gradients of the layer's parameters that train. The output's gradient may be that of
// only some outputs, from `first_output` on.
void add_affine_gradients(const Matrix& output_gradient, const Matrix& input, const Linear& layer,
                          std::size_t first_output = 0);

// output_gradient x weight, transformed: [rows, in].
at::Tensor input_gradient(const at::Tensor& output_gradient, const Linear& layer,
                          at::ScalarType result_type, const RowTransform& transform = {});

}  // namespace onmt::ops::cpu
