#include "onmt/ops/residual.h"

#include <ATen/ops/empty.h>

#include "onmt/ops/cpu/row_kernels.h"
#include "onmt/ops/plain.h"
#include "onmt/ops/record.h"

namespace onmt::ops {

at::Tensor add_residual(const at::Tensor& stream, const at::Tensor& branch,
                        const Dropout& dropout) {
  if (uses_plain_form(stream)) return stream.add(plain_dropout(branch, dropout));
  const at::Tensor sum = at::empty(stream.sizes());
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
