#pragma once

#include <ATen/core/Tensor.h>

#include "onmt/ops/dropout.h"
#include "onmt/ops/parameter.h"

// Each op has a tuned form for the CPU, and a plain one of stock ATen operators under autograd,
// which suits any device and is the oracle in tests. This is what the plain forms share.
namespace onmt::ops {

// While one exists, ops called from this thread take their plain form on the CPU too.
class PlainOpsScope {
 public:
  PlainOpsScope();
  PlainOpsScope(const PlainOpsScope&) = delete;
  PlainOpsScope& operator=(const PlainOpsScope&) = delete;
  ~PlainOpsScope();
};

bool uses_plain_form(const at::Tensor& input);

// The parameter's value or operand as an autograd input whose gradient lands in the parameter's.
at::Tensor tracked_value(const Parameter& parameter);
at::Tensor tracked_operand(const Parameter& parameter);

// input: [rows, width].
at::Tensor plain_dropout(const at::Tensor& input, const Dropout& dropout);

}  // namespace onmt::ops
