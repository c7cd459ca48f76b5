#include "onmt/device/device.h"

#include <ATen/Parallel.h>

#include "onmt/device/allocator.h"
#include "onmt/device/system_memory.h"
#include "onmt/log/log.h"

namespace onmt {
namespace {

bool cpu_multiplies_bf16() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

}  // namespace

c10::ScalarType set_up_device(const DeviceOptions& options) {
  install_cpu_allocator();
  tune_heap();
  if (options.threads > 0) at::set_num_threads(options.threads);
  const bool uses_bf16 = options.precision == Precision::bf16 ||
                         (options.precision == Precision::automatic && cpu_multiplies_bf16());
  if (uses_bf16 && !cpu_multiplies_bf16()) {
    log::warning("This processor has no bf16 instructions, so model_dtype: fp32 would be faster");
  }
  log::info("Device: CPU, {} threads, {} products", at::get_num_threads(),
            uses_bf16 ? "bf16" : "fp32");
  return uses_bf16 ? c10::kBFloat16 : c10::kFloat;
}

}  // namespace onmt
