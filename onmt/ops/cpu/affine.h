#pragma once

#include "onmt/ops/cpu/matrix.h"
#include "onmt/ops/parameter.h"

// The passes of a linear layer, outside autograd, for the ops that contain one. Inputs and
// gradients are contiguous and have the layer's operand type.
namespace onmt::ops::cpu {

// Does not exist if the layer has no bias.
Matrix bias_of(const Affine& layer);

// input x transpose(weight): [rows, out], without the bias.
at::Tensor weigh(const at::Tensor& input, const Affine& layer, at::ScalarType result_type);

// The same with the bias, in the operand type.
at::Tensor affine_forward(const at::Tensor& input, const Affine& layer);

// Adds to the gradients of the layer's parameters that train.
void add_affine_gradients(const at::Tensor& output_gradient, const at::Tensor& input,
                          const Affine& layer);

// The same, and returns the input's.
at::Tensor affine_backward(const at::Tensor& output_gradient, const at::Tensor& input,
                           const Affine& layer);

}  // namespace onmt::ops::cpu
