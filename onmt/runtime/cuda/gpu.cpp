#include <ATen/Context.h>
#include <c10/core/AllocatorConfig.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>
#include <cuda_runtime_api.h>
#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <optional>

#include "data/base/environment.h"
#include "onmt/runtime/gpu.h"

namespace onmt::gpu {
namespace {

std::optional<std::uint64_t> used_at_start;

std::string version_name(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

Cards explain_failure(cudaError_t error) {
  int driver = 0;  // It stays 0 if there is none.
  static_cast<void>(cudaDriverGetVersion(&driver));
  if (driver > 0 && error == cudaErrorInsufficientDriver) {
    return {.why_none = fmt::format("the driver is for CUDA {} and this build needs {}; update the "
                                    "driver, or build again with ONMT_CUDA=12",
                                    version_name(driver), version_name(CUDART_VERSION)),
            .is_fault = true};
  }
  return {.why_none = fmt::format("CUDA says '{}'", cudaGetErrorString(error)),
          .is_fault = driver > 0 && error != cudaErrorNoDevice};
}

}  // namespace

Cards find_cards() {
  int count = 0;
  if (const cudaError_t error = cudaGetDeviceCount(&count); error != cudaSuccess)
    return explain_failure(error);
  Cards cards{.why_none = "CUDA finds no card",
              .least_capability = CUDART_VERSION >= 13000 ? 75 : 50};
  for (int index = 0; index < count; ++index) {
    cudaDeviceProp card{};
    C10_CUDA_CHECK(cudaGetDeviceProperties(&card, index));
    constexpr int kAmpere = 8;
    cards.visible.push_back({.name = std::data(card.name),
                             .identity = {std::begin(card.uuid.bytes), std::end(card.uuid.bytes)},
                             .has_bf16 = card.major >= kAmpere,
                             .capability = (10 * card.major) + card.minor});
  }
  return cards;
}

std::uint64_t library_bytes() {
  return std::uint64_t{208} << 20U;  // Measured with the pinned LibTorch, and rounded up.
}

void use(c10::DeviceIndex card) {
  // Segments that can grow leave no unusable gaps when the shapes change with every batch.
  if (!environment_variable("PYTORCH_ALLOC_CONF") &&
      !environment_variable("PYTORCH_CUDA_ALLOC_CONF"))
    c10::CachingAllocator::setAllocatorSettings("expandable_segments:True");
  at::globalContext().lazyInitDevice(at::kCUDA);
  c10::cuda::set_device(card);
  // cuDNN's attention compiles a plan for each new shape, and nearly every batch has one.
  at::globalContext().setSDPUseCuDNN(false);
  const Memory now = memory();
  used_at_start = now.total - now.free;
}

Memory memory() {
  std::size_t free = 0;
  std::size_t total = 0;
  C10_CUDA_CHECK(cudaMemGetInfo(&free, &total));
  const auto stats = c10::cuda::CUDACachingAllocator::getDeviceStats(c10::cuda::current_device());
  constexpr auto kAllPools = static_cast<std::size_t>(c10::CachingAllocator::StatType::AGGREGATE);
  return {.total = total,
          .free = free,
          .live = static_cast<std::uint64_t>(stats.allocated_bytes[kAllPools].current),
          .pooled = static_cast<std::uint64_t>(stats.reserved_bytes[kAllPools].current),
          .peak_pooled = static_cast<std::uint64_t>(stats.reserved_bytes[kAllPools].peak),
          .used_at_start = used_at_start.value_or(0)};
}

void limit_pool(std::uint64_t bytes) {
  const double share = static_cast<double>(bytes) / static_cast<double>(memory().total);
  c10::cuda::CUDACachingAllocator::setMemoryFraction(std::min(share, 1.0),
                                                     c10::cuda::current_device());
}

void release_cache() {
  if (used_at_start) c10::cuda::CUDACachingAllocator::emptyCache();
}

}  // namespace onmt::gpu
