#include "onmt/ops/dispatch.h"

namespace onmt::ops {

// A build without CUDA never chooses a GPU.
void start_kernels(const Device& /*device*/, KernelChoice /*choice*/) {}

}  // namespace onmt::ops
