#include "onmt/ops/cpu/affine.h"

#include <ATen/ops/empty.h>

#include <utility>

#include "onmt/ops/cpu/matrix_product.h"
#include "onmt/ops/cpu/packed_weight.h"

namespace onmt::ops::cpu {

Matrix bias_of(const Affine& layer) {
  return layer.bias == nullptr ? Matrix{} : view(layer.bias->value);
}

at::Tensor weigh(const at::Tensor& input, const Affine& layer, at::ScalarType result_type,
                 RowTransform transform) {
  const at::Tensor& weight = layer.weight->operand;
  at::Tensor output = at::empty({input.size(0), weight.size(0)}, result_type);
  transform.bias = bias_of(layer);
  multiply(output, input, weight.t(), {.transform = std::move(transform)});
  return output;
}

at::Tensor affine_forward(const at::Tensor& input, const Affine& layer) {
  if (layer.weight->packed)
    return layer.weight->packed->apply(input, bias_of(layer), /*relu=*/false);
  return weigh(input, layer, layer.operand_type());
}

void add_affine_gradients(const at::Tensor& output_gradient, const at::Tensor& input,
                          const Affine& layer) {
  const Matrix of_bias = trains(layer.bias) ? view(layer.bias->gradient) : Matrix{};
  if (layer.weight->trains()) {
    multiply(layer.weight->gradient, output_gradient.t(), input,
             {.adds = true, .left_sums = of_bias});
  } else if (of_bias.exists()) {
    add_column_sums(of_bias, view(output_gradient));
  }
}

at::Tensor affine_backward(const at::Tensor& output_gradient, const at::Tensor& input,
                           const Affine& layer, const RowTransform& transform) {
  add_affine_gradients(output_gradient, input, layer);
  at::Tensor input_gradient = at::empty(input.sizes(), input.scalar_type());
  multiply(input_gradient, output_gradient, layer.weight->operand, {.transform = transform});
  return input_gradient;
}

}  // namespace onmt::ops::cpu
