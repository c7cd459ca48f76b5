#include "onmt/ops/activation.h"

#include <ATen/ops/empty_like.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/silu.h>

#include "onmt/runtime/workspace.h"
#include "onmt/ops/plain.h"
#include "onmt/ops/record.h"

namespace onmt::ops {

at::Tensor activate(const at::Tensor& input, const at::Tensor& factor, Smooth function,
                    const Dropout& dropout) {
  if (uses_plain_form(input)) {
    const at::Tensor activated = function == Smooth::gelu ? at::gelu(input) : at::silu(input);
    return plain_dropout(factor.defined() ? activated.mul(factor) : activated, dropout);
  }
  const cpu::Activation activation{.input = cpu::view(input),
                                   .factor = cpu::view(factor),
                                   .function = function,
                                   .dropout = dropout};
  const at::Tensor output = new_matrix(input.size(0), input.size(1), input.scalar_type());
  cpu::activate_rows(cpu::view(output), activation);
  return record(output, {input, factor}, /*trains_parameters=*/false,
                [input, factor, activation](const at::Tensor& gradient) {
                  Operands results{at::empty_like(input),
                                   factor.defined() ? at::empty_like(factor) : at::Tensor()};
                  cpu::activate_rows_backward(cpu::view(results[0]), cpu::view(results[1]),
                                              cpu::view(gradient), activation);
                  return results;
                });
}

}  // namespace onmt::ops
