#include "onmt/ops/linear.h"

#include <utility>

#include "onmt/ops/cpu/affine.h"
#include "onmt/ops/cpu/packed_weight.h"
#include "onmt/ops/plain.h"
#include "onmt/ops/record.h"

namespace onmt::ops {
namespace {

// The backward pass of a layer whose operand was made from `input`. It keeps only the operand.
auto backward_of(const Linear& layer, const at::Tensor& input, const at::Tensor& operand) {
  return [layer, operand, type = input.scalar_type(),
          passes_on = input.requires_grad()](const at::Tensor& gradient) -> Operands {
    at::Tensor passed_on = passes_on ? cpu::input_gradient(gradient, layer, type) : at::Tensor();
    cpu::add_affine_gradients(cpu::view(gradient), cpu::view(operand), layer);
    return {std::move(passed_on)};
  };
}

}  // namespace

std::size_t preferred_row_multiple(at::ScalarType compute_type) {
  return compute_type == at::kFloat ? 8 : 64;
}

at::Tensor linear(const at::Tensor& input, const Linear& layer) {
  if (uses_plain_form(input)) {
    const at::Tensor operand = input.to(layer.compute_type()).contiguous();
    const at::Tensor weight = tracked_compute_weight(*layer.weight).t();
    if (layer.bias == nullptr) return operand.mm(weight);
    return tracked_value(*layer.bias).to(operand.scalar_type()).addmm(operand, weight);
  }
  const at::Tensor operand = cpu::operand_for(layer, input);
  return record(cpu::affine_forward(operand, layer), {input}, layer.trains(),
                backward_of(layer, input, operand));
}

at::Tensor feed_forward(const at::Tensor& input, const Linear& inner, const Linear& outer,
                        const Dropout& dropout) {
  if (uses_plain_form(input))
    return linear(plain_dropout(linear(input, inner).relu(), dropout), outer);
  if (const auto& packed = inner.weight->packed)
    return linear(packed->apply(input, cpu::bias_of(inner), /*relu=*/true), outer);
  // One op, so that the products themselves apply the activation and its gradient.
  const at::Tensor operand = cpu::operand_for(inner, input);
  const at::Tensor hidden =
      cpu::weigh(operand, inner, inner.compute_type(), {.relu = true, .dropout = dropout});
  return record(
      cpu::affine_forward(hidden, outer), {input}, inner.trains() || outer.trains(),
      [hidden, outer, scale = dropout.kept_scale(),
       of_inner = backward_of(inner, input, operand)](const at::Tensor& gradient) {
        cpu::add_affine_gradients(cpu::view(gradient), cpu::view(hidden), outer);
        return of_inner(cpu::input_gradient(gradient, outer, hidden.scalar_type(),
                                            {.gate = cpu::view(hidden), .gate_scale = scale}));
      });
}

}  // namespace onmt::ops
