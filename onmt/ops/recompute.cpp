#include "onmt/ops/recompute.h"

#include <c10/core/GradMode.h>

#include <utility>

namespace onmt::ops {

at::Tensor recomputed(const Operands& inputs, std::function<at::Tensor(const Operands&)> function) {
  const at::Tensor output = [&] {
    const c10::NoGradGuard no_gradients;
    return function(inputs);
  }();
  return record(output, inputs, /*trains_parameters=*/true,
                [inputs, again = std::move(function)](const at::Tensor& gradient) {
                  const c10::AutoGradMode gradients(true);
                  Operands leaves = inputs;
                  for (at::Tensor& leaf : leaves) {
                    if (leaf.defined()) leaf = leaf.detach().requires_grad_(leaf.requires_grad());
                  }
                  const at::Tensor repeated = again(leaves);
                  if (repeated.requires_grad()) repeated.backward(gradient);
                  for (at::Tensor& leaf : leaves) {
                    if (leaf.defined()) leaf = at::Tensor(leaf.grad());
                  }
                  return leaves;
                });
}

}  // namespace onmt::ops
