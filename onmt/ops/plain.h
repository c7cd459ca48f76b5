#pragma once

#include <ATen/core/Tensor.h>

#include "onmt/ops/dropout.h"
#include "onmt/ops/parameter.h"

// Each op has a tuned form for the CPU, and a plain one of stock ATen operators under autograd,
// which is what a GPU runs and is the oracle in tests. This is what the plain forms share. They
// never wait for the device.
namespace onmt::ops {

// While one exists, ops called from this thread take their plain form on the CPU too.
class ReferenceOpsScope {
 public:
  ReferenceOpsScope();
  ReferenceOpsScope(const ReferenceOpsScope&) = delete;
  ReferenceOpsScope& operator=(const ReferenceOpsScope&) = delete;
  ~ReferenceOpsScope();
};

bool uses_plain_form(const at::Tensor& input);

// The parameter's value or operand as an autograd input whose gradient lands in the parameter's.
at::Tensor tracked_value(const Parameter& parameter);
at::Tensor tracked_compute_weight(const Parameter& parameter);

// LibTorch's kernels take no key, so off the CPU a mask comes from the device's generator. This
// seeds it by piece and site: recomputing repeats the mask, and another cut does not.
void reseed(at::Device device, const Dropout& dropout);

// input: [rows, width].
at::Tensor plain_dropout(const at::Tensor& input, const Dropout& dropout);

}  // namespace onmt::ops
