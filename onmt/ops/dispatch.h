#pragma once

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

#include <memory>

#include "onmt/ops/base/backend.h"

// The one place where a back end is chosen. Every back end that it returns has all ops, and lives
// as long as the program. Any thread may call these functions.
namespace onmt::ops {

// Stock ATen operators. It is what a GPU and fp16 run, and the oracle in tests.
const Backend& reference_backend();

// The tuned kernels on the CPU in fp32 and bf16, and the reference everywhere else.
const Backend& choose_backend(c10::Device device, c10::ScalarType compute_type);

// The back end for an op on this tensor: that of its device, unless a ReferenceOpsScope exists.
const Backend& backend_of(const at::Tensor& input);

// Returns `partial` with the reference's version of each op that it lacks.
Backend with_fallback(Backend partial);

// While one exists, ops called from its thread take their reference form on the CPU too. It must be
// destroyed on the thread that made it.
class ReferenceOpsScope {
 public:
  ReferenceOpsScope();
  ReferenceOpsScope(const ReferenceOpsScope&) = delete;
  ReferenceOpsScope& operator=(const ReferenceOpsScope&) = delete;
  ~ReferenceOpsScope();
};

// A scope if choose_backend gives the reference, else null. Training holds it, because an op on the
// fp32 residual stream cannot tell from its input that the run computes in fp16.
std::unique_ptr<ReferenceOpsScope> reference_scope_for(c10::Device device,
                                                       c10::ScalarType compute_type);

}  // namespace onmt::ops
