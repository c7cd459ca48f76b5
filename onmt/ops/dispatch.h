#pragma once

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

#include <memory>

#include "onmt/ops/base/backend.h"
#include "onmt/runtime/device.h"

// The one place where a back end is chosen. Every back end that it returns has all ops, and lives
// as long as the program. Any thread may call these functions.
namespace onmt::ops {

// Stock ATen operators. It is what the others fall back to, and the oracle in tests.
const Backend& reference_backend();

// On the CPU, the tuned kernels in fp32 and bf16 and the reference in fp16. On any other device,
// the back end that was installed, or else the reference.
const Backend& choose_backend(c10::Device device, c10::ScalarType compute_type);

// On a GPU, checks the CUDA back end's ops and installs those that pass; see cuda/start_up_check.h.
// Call it once, after set_up_device.
void start_kernels(const Device& device, KernelChoice choice);

// It takes the reference's version of each op that it lacks. No op may be running meanwhile.
void install_gpu_backend(const Backend& partial);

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
