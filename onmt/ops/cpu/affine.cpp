#include "onmt/ops/cpu/affine.h"

#include <ATen/ops/empty.h>

#include <utility>

#include "onmt/runtime/workspace.h"
#include "onmt/ops/cpu/gemm.h"
#include "onmt/ops/cpu/packed_weight.h"

namespace onmt::ops::cpu {

Matrix bias_of(const Linear& layer) {
  return layer.bias == nullptr ? Matrix{} : view(layer.bias->value);
}

at::Tensor operand_for(const Linear& layer, const at::Tensor& matrix) {
  at::Tensor operand = matrix.contiguous();
  if (matrix.scalar_type() == layer.compute_type()) return operand;
  at::Tensor copy = new_matrix(matrix.size(0), matrix.size(1), layer.compute_type());
  transform_rows(view(copy), view(operand), {});
  return copy;
}

at::Tensor weigh(const at::Tensor& input, const Linear& layer, at::ScalarType result_type,
                 RowTransform transform) {
  const at::Tensor& weight = layer.weight->compute_weight;
  at::Tensor output = new_matrix(input.size(0), weight.size(0), result_type);
  transform.bias = bias_of(layer);
  multiply(view(output), {.stored = view(input)}, {.stored = view(weight), .is_transposed = true},
           {.transform = std::move(transform)});
  return output;
}

at::Tensor affine_forward(const at::Tensor& input, const Linear& layer) {
  if (layer.weight->packed)
    return layer.weight->packed->apply(input, bias_of(layer), /*relu=*/false);
  return weigh(input, layer, layer.compute_type());
}

void add_affine_gradients(const Matrix& output_gradient, const Matrix& input, const Linear& layer,
                          std::size_t first_output) {
  const RowRange outputs{.begin = first_output, .count = output_gradient.columns};
  const Matrix of_bias =
      trains(layer.bias) ? view(layer.bias->gradient).part({.count = 1}, outputs) : Matrix{};
  if (layer.weight->trains()) {
    multiply(view(layer.weight->gradient).of_rows(outputs),
             {.stored = output_gradient, .is_transposed = true}, {.stored = input},
             {.adds = true, .left_sums = of_bias});
  } else if (of_bias.exists()) {
    add_column_sums(of_bias, output_gradient);
  }
}

at::Tensor input_gradient(const at::Tensor& output_gradient, const Linear& layer,
                          at::ScalarType result_type, const RowTransform& transform) {
  const at::Tensor& weight = layer.weight->compute_weight;
  at::Tensor gradient = at::empty({output_gradient.size(0), weight.size(1)}, result_type);
  multiply(view(gradient), {.stored = view(output_gradient)}, {.stored = view(weight)},
           {.transform = transform});
  return gradient;
}

}  // namespace onmt::ops::cpu
