#pragma once

#include "onmt/ops/cpu/row_kernels.h"
#include "onmt/ops/parameter.h"

// The passes of a linear layer, outside autograd, for the ops that contain one. Inputs and
// gradients are contiguous and have the layer's operand type.
namespace onmt::ops::cpu {

// Does not exist if the layer has no bias.
Matrix bias_of(const Affine& layer);

// input x transpose(weight) + bias, and then the rest of `transform`: [rows, out].
at::Tensor weigh(const at::Tensor& input, const Affine& layer, at::ScalarType result_type,
                 RowTransform transform = {});

// The same in the operand type, with a packed weight if there is one.
at::Tensor affine_forward(const at::Tensor& input, const Affine& layer);

// Adds to the gradients of the layer's parameters that train.
void add_affine_gradients(const at::Tensor& output_gradient, const at::Tensor& input,
                          const Affine& layer);

// The same, and returns the input's, transformed.
at::Tensor affine_backward(const at::Tensor& output_gradient, const at::Tensor& input,
                           const Affine& layer, const RowTransform& transform = {});

}  // namespace onmt::ops::cpu
