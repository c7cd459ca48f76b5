#pragma once

#include <cuda_runtime_api.h>

#include "onmt/ops/cuda/kernels/kernels.h"

// Launches kernels on a real card. It needs CUDA but not LibTorch, so nvcc alone can build it.
namespace onmt::ops::cuda {

// Queues the kernel, which has at least one block. Errors in its run show in a later call to CUDA.
cudaError_t launch_on_stream(const Kernel& kernel, cudaStream_t stream);

}  // namespace onmt::ops::cuda
