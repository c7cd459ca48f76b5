// The CUDA forms of linear layers. LibTorch's products have cuBLAS add the bias and apply ReLU, and
// sum a weight's gradient straight into fp32. Those forms have no derivatives, so all of them run
// on detached tensors.

#include <ATen/ops/_addmm_activation.h>
#include <ATen/ops/addmm.h>
#include <ATen/ops/mm.h>

#include <vector>

#include "onmt/ops/base/record.h"
#include "onmt/ops/cuda/backend.h"

namespace onmt::ops::cuda {
namespace {

// Tensor cores need the sizes and strides of 16-bit matrices to be multiples of this.
constexpr std::int64_t kAlignment = 8;

// The bias of a model's layer has a copy in the compute type, so this launches nothing.
at::Tensor compute_bias(const Linear& layer) {
  return layer.bias->compute_weight.to(layer.compute_type());
}

at::Tensor product(const at::Tensor& input, const Linear& layer) {
  const at::Tensor weight = layer.weight->compute_weight.t();
  return layer.bias == nullptr ? input.mm(weight) : at::addmm(compute_bias(layer), input, weight);
}

// sums += transpose(gradient) x input.
void add_weight_gradient(at::Tensor sums, const at::Tensor& gradient, const at::Tensor& input) {
  if (input.scalar_type() == at::kFloat) {
    sums.addmm_(gradient.t(), input);
  } else {
    at::addmm_out(sums, sums, gradient.t(), input, at::kFloat);
  }
}

void add_bias_gradient(const at::Tensor& gradient, const Linear& layer) {
  if (trains(layer.bias))
    launch(ColumnSums{.sums = gradient_of(layer.bias), .input = view(gradient)});
}

void add_gradients(const at::Tensor& gradient, const at::Tensor& input, const Linear& layer) {
  if (layer.weight->trains()) add_weight_gradient(layer.weight->gradient, gradient, input);
  add_bias_gradient(gradient, layer);
}

at::Tensor input_gradient(const at::Tensor& gradient, const Linear& layer, at::ScalarType type) {
  return cast(gradient.mm(layer.weight->compute_weight), type);
}

// The backward function of a linear layer. It keeps only `values`, the input in the compute type.
auto backward_of(const Linear& layer, const at::Tensor& input, const at::Tensor& values) {
  return [layer, values, type = input.scalar_type(),
          passes_on = input.requires_grad()](const at::Tensor& gradient) -> Operands {
    add_gradients(gradient, values, layer);
    return {passes_on ? input_gradient(gradient, layer, type) : at::Tensor()};
  };
}

at::Tensor linear(const at::Tensor& input, const Linear& layer) {
  const at::Tensor values = cast(input, layer.compute_type());
  return record(product(values, layer), {input}, layer.trains(), backward_of(layer, input, values));
}

at::Tensor rectified_product(const at::Tensor& input, const Linear& layer, const Dropout& dropout) {
  if (layer.bias != nullptr && !dropout.is_active())
    return at::_addmm_activation(compute_bias(layer), input, layer.weight->compute_weight.t());
  at::Tensor hidden = product(input, layer);
  launch(Transform{.output = view(hidden),
                   .input = view(hidden),
                   .relu = true,
                   .mask = mask_of(dropout, input.device())});
  return hidden;
}

at::Tensor feed_forward(const at::Tensor& input, const Linear& inner, const Linear& outer,
                        const Dropout& dropout) {
  const at::Tensor values = cast(input, inner.compute_type());
  const at::Tensor hidden = rectified_product(values, inner, dropout);
  return record(product(hidden, outer), {input}, inner.trains() || outer.trains(),
                [hidden, outer, scale = dropout.kept_scale(),
                 of_inner = backward_of(inner, input, values)](const at::Tensor& gradient) {
                  add_gradients(gradient, hidden, outer);
                  const at::Tensor of_hidden = gradient.mm(outer.weight->compute_weight);
                  // An element is positive just where both ReLU and dropout let it pass.
                  launch(Transform{.output = view(of_hidden),
                                   .input = view(of_hidden),
                                   .gate = view(hidden),
                                   .gate_scale = scale});
                  return of_inner(of_hidden);
                });
}

LinearPasses linear_passes(const Linear& layer, WeightUse /*use*/) {
  return {
      .cast = [layer](const at::Tensor& input) { return cast(input, layer.compute_type()); },
      .forward = [layer](const at::Tensor& input) { return product(input, layer); },
      .input_gradient = [layer](
                            const at::Tensor& gradient,
                            at::ScalarType type) { return input_gradient(gradient, layer, type); },
      .add_gradients = [layer](const at::Tensor& gradient,
                               const at::Tensor& input) { add_gradients(gradient, input, layer); }};
}

// A vocabulary of odd size is multiplied in two parts, so that all but its last few tokens are
// aligned. That needs no padded copy of the weight or of its gradient.
struct Tokens {
  std::int64_t first, count;
};

std::vector<Tokens> aligned_parts(std::int64_t vocabulary) {
  const std::int64_t aligned = vocabulary / kAlignment * kAlignment;
  if (aligned == 0 || aligned == vocabulary) return {{0, vocabulary}};
  return {{0, aligned}, {aligned, vocabulary - aligned}};
}

}  // namespace

at::Tensor cast(const at::Tensor& matrix, at::ScalarType type) {
  at::Tensor contiguous = matrix.detach().contiguous();
  if (matrix.scalar_type() == type) return contiguous;
  at::Tensor copy = empty_beside(matrix, matrix.sizes(), type);
  launch(Transform{.output = view(copy), .input = view(contiguous)});
  return copy;
}

at::Tensor unbiased_logits(const at::Tensor& input, const Linear& layer) {
  const at::Tensor& weight = layer.weight->compute_weight;
  const std::int64_t stride = parts_in(weight.size(0), kAlignment) * kAlignment;
  at::Tensor logits = empty_beside(input, {input.size(0), stride}, input.scalar_type())
                          .narrow(1, 0, weight.size(0));
  for (const auto& [first, count] : aligned_parts(weight.size(0))) {
    at::Tensor part = logits.narrow(1, first, count);
    at::mm_out(part, input, weight.narrow(0, first, count).t());
  }
  return logits;
}

void pass_back_logits(const at::Tensor& input_gradient, const at::Tensor& gradient,
                      const at::Tensor& input, const Linear& layer) {
  for (const auto& [first, count] : aligned_parts(gradient.size(1))) {
    const at::Tensor part = gradient.narrow(1, first, count);
    input_gradient.addmm_(part, layer.weight->compute_weight.narrow(0, first, count),
                          /*beta=*/first == 0 ? 0 : 1);
    if (layer.weight->trains())
      add_weight_gradient(layer.weight->gradient.narrow(0, first, count), part, input);
  }
  add_bias_gradient(gradient, layer);
}

void add_linear_ops(Backend& backend) {
  backend.linear = cuda::linear;
  backend.feed_forward = cuda::feed_forward;
  backend.linear_passes = cuda::linear_passes;
  // Tensor cores work in tiles.
  backend.footprint.row_multiple = [](at::ScalarType type) -> std::size_t {
    return type == at::kFloat ? 8 : 64;
  };
  backend.footprint.joins_batches = true;
}

}  // namespace onmt::ops::cuda
