#include "onmt/ops/linear.h"

#include "onmt/ops/cpu/affine.h"
#include "onmt/ops/cpu/packed_weight.h"
#include "onmt/ops/plain.h"
#include "onmt/ops/record.h"

namespace onmt::ops {

std::size_t preferred_row_multiple(at::ScalarType operand_type) {
  return operand_type == at::kFloat ? 8 : 64;
}

at::Tensor linear(const at::Tensor& input, const Affine& layer) {
  const at::Tensor operand = input.to(layer.operand_type()).contiguous();
  if (uses_plain_form(input)) {
    const at::Tensor weight = tracked_operand(*layer.weight).t();
    if (layer.bias == nullptr) return operand.mm(weight);
    return tracked_value(*layer.bias).to(operand.scalar_type()).addmm(operand, weight);
  }
  return record(cpu::affine_forward(operand, layer), {operand}, layer.trains(),
                [operand, layer](const at::Tensor& gradient) -> Operands {
                  if (operand.requires_grad())
                    return {cpu::affine_backward(gradient, operand, layer)};
                  cpu::add_affine_gradients(gradient, operand, layer);
                  return {};
                });
}

at::Tensor feed_forward(const at::Tensor& input, const Affine& inner, const Affine& outer,
                        const Dropout& dropout) {
  if (uses_plain_form(input))
    return linear(plain_dropout(linear(input, inner).relu(), dropout), outer);
  if (const auto& packed = inner.weight->packed)
    return linear(packed->apply(input, cpu::bias_of(inner), /*relu=*/true), outer);
  // One op, because it then owns the wide hidden matrix and its gradient and can work in place.
  const at::Tensor operand = input.to(inner.operand_type()).contiguous();
  const at::Tensor hidden =
      cpu::weigh(operand, inner, inner.operand_type(), {.relu = true, .dropout = dropout});
  return record(cpu::affine_forward(hidden, outer), {operand}, inner.trains() || outer.trains(),
                [=, scale = dropout.kept_scale()](const at::Tensor& gradient) -> Operands {
                  const at::Tensor hidden_gradient = cpu::affine_backward(
                      gradient, hidden, outer, {.gate = cpu::view(hidden), .gate_scale = scale});
                  return {cpu::affine_backward(hidden_gradient, operand, inner)};
                });
}

}  // namespace onmt::ops
