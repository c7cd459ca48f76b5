#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>

#include "onmt/ops/cuda/backend.h"
#include "onmt/ops/cuda/card/launch.h"
#include "onmt/ops/cuda/start_up_check.h"
#include "onmt/ops/dispatch.h"

namespace onmt::ops {

void start_kernels(const Device& device, KernelChoice choice) {
  if (!device.place.is_cuda()) return;
  cuda::set_launcher([](const cuda::Kernel& kernel) {
    C10_CUDA_CHECK(cuda::launch_on_stream(kernel, c10::cuda::getCurrentCUDAStream().stream()));
  });
  cuda::install_checked_backend(device, choice);
}

}  // namespace onmt::ops
