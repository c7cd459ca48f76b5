#include "onmt/ops/cpu/affine.h"

#include <ATen/ops/empty.h>

#include "onmt/ops/cpu/matrix_product.h"
#include "onmt/ops/cpu/packed_weight.h"
#include "onmt/ops/cpu/row_kernels.h"

namespace onmt::ops::cpu {

Matrix bias_of(const Affine& layer) {
  return layer.bias == nullptr ? Matrix{} : view(layer.bias->value);
}

at::Tensor weigh(const at::Tensor& input, const Affine& layer, at::ScalarType result_type) {
  const at::Tensor& weight = layer.weight->operand;
  at::Tensor output = at::empty({input.size(0), weight.size(0)}, result_type);
  multiply(output, input, weight.t());
  return output;
}

at::Tensor affine_forward(const at::Tensor& input, const Affine& layer) {
  if (layer.weight->packed)
    return layer.weight->packed->apply(input, bias_of(layer), /*relu=*/false);
  at::Tensor output = weigh(input, layer, layer.operand_type());
  if (layer.bias != nullptr) transform_rows(view(output), view(output), {.bias = bias_of(layer)});
  return output;
}

void add_affine_gradients(const at::Tensor& output_gradient, const at::Tensor& input,
                          const Affine& layer) {
  if (layer.weight->trains()) multiply_and_add(layer.weight->gradient, output_gradient.t(), input);
  if (trains(layer.bias)) {
    add_column_sums(view(layer.bias->gradient), view(output_gradient));
  }
}

at::Tensor affine_backward(const at::Tensor& output_gradient, const at::Tensor& input,
                           const Affine& layer) {
  add_affine_gradients(output_gradient, input, layer);
  at::Tensor input_gradient = at::empty(input.sizes(), input.scalar_type());
  multiply(input_gradient, output_gradient, layer.weight->operand);
  return input_gradient;
}

}  // namespace onmt::ops::cpu
