#pragma once

#include "onmt/ops/record.h"

namespace onmt::ops {

// function(inputs), keeping only the inputs for the backward pass, which runs the function again.
// So the function must give the same result each time, and own or outlive all that it uses. Its
// parameters get their gradients even if no input needs one.
at::Tensor recomputed(const Operands& inputs, std::function<at::Tensor(const Operands&)> function);

}  // namespace onmt::ops
