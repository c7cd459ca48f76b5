#include "onmt/ops/cuda/card/intrinsics.cuh"
#include "onmt/ops/cuda/card/launch.h"
#include "onmt/ops/cuda/kernels/all.cuh"

namespace onmt::ops::cuda {

// Without __grid_constant__, each thread would copy the arguments that it indexes. Without a number
// of blocks in the bounds, ptxas would spill registers to fit more of them.
template <class Arguments>
__global__ void __launch_bounds__(Arguments::kThreads, 2)
    kernel_of(const __grid_constant__ Arguments arguments) {
  static_assert(sizeof(Arguments) <= 4096);
  __shared__ Shared<Arguments> shared;
  run(arguments, shared);
}

cudaError_t launch_on_stream(const Kernel& kernel, cudaStream_t stream) {
  std::visit(
      [stream]<class Arguments>(const Arguments& arguments) {
        const auto blocks = static_cast<unsigned>(arguments.blocks());
        kernel_of<Arguments><<<blocks, Arguments::kThreads, 0, stream>>>(arguments);
      },
      kernel);
  return cudaGetLastError();
}

}  // namespace onmt::ops::cuda
