#include "onmt/ops/residual.h"

#include <ATen/ops/empty.h>

#include "onmt/runtime/workspace.h"
#include "onmt/ops/cpu/row_kernels.h"
#include "onmt/ops/plain.h"
#include "onmt/ops/record.h"

namespace onmt::ops {

at::Tensor drop_out(const at::Tensor& input, const Dropout& dropout) {
  if (uses_plain_form(input) || !dropout.is_active()) return plain_dropout(input, dropout);
  const auto masked = [dropout](const at::Tensor& matrix) -> Operands {
    const at::Tensor result = at::empty(matrix.sizes());
    cpu::transform_rows(cpu::view(result), cpu::view(matrix), {.dropout = dropout});
    return {result};
  };
  return record(masked(input)[0], {input}, /*trains_parameters=*/false, masked);
}

at::Tensor add_residual(const at::Tensor& stream, const at::Tensor& branch,
                        const Dropout& dropout) {
  if (uses_plain_form(stream)) return stream.add(plain_dropout(branch, dropout));
  const at::Tensor sum = new_matrix(stream.size(0), stream.size(1));
  cpu::transform_rows(cpu::view(sum), cpu::view(branch),
                      {.dropout = dropout, .residual = cpu::view(stream)});
  return record(sum, {stream, branch}, /*trains_parameters=*/false,
                [dropout, type = branch.scalar_type()](const at::Tensor& gradient) -> Operands {
                  const at::Tensor branch_gradient = at::empty(gradient.sizes(), type);
                  cpu::transform_rows(cpu::view(branch_gradient), cpu::view(gradient),
                                      {.dropout = dropout});
                  return {gradient, branch_gradient};
                });
}

}  // namespace onmt::ops
