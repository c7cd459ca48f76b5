#include "onmt/runtime/allocator.h"

#include <c10/core/Allocator.h>
#include <c10/core/CPUAllocator.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "onmt/runtime/block_pool.h"

namespace onmt {
namespace {

constexpr std::size_t kSegmentBytes = 64 << 20;

struct PooledAllocator final : c10::Allocator {
  // Never destroyed, since LibTorch frees tensors during exit.
  static PooledAllocator& instance() {
    static auto* const allocator = new PooledAllocator;
    return *allocator;
  }

  static void release(void* address) {
    if (address == nullptr) return;
    const std::scoped_lock lock(instance().mutex);
    instance().pool.release(static_cast<std::byte*>(address));
  }

  c10::DataPtr allocate(std::size_t bytes) override {
    const std::scoped_lock lock(mutex);
    void* address = bytes == 0 ? nullptr : pool.allocate(bytes);
    peak_bytes = std::max(peak_bytes, pool.used_bytes());
    return {address, address, &release, c10::Device(c10::kCPU)};
  }

  [[nodiscard]] c10::DeleterFnPtr raw_deleter() const override { return &release; }

  void copy_data(void* destination, const void* source, std::size_t bytes) const override {
    default_copy_data(destination, source, bytes);
  }

  std::mutex mutex;
  BlockPool pool{kSegmentBytes};
  std::size_t peak_bytes = 0;
};

template <class Use>
auto locked(const Use& use) {
  const std::scoped_lock lock(PooledAllocator::instance().mutex);
  return use(PooledAllocator::instance());
}

}  // namespace

void install_cpu_allocator() {
  c10::SetAllocator(c10::kCPU, &PooledAllocator::instance(), /*priority=*/1);
}

void limit_tensor_bytes(std::uint64_t bytes) {
  locked([&](PooledAllocator& allocator) { allocator.pool.set_limit(bytes); });
}

std::uint64_t live_tensor_bytes() {
  return locked([](const PooledAllocator& allocator) { return allocator.pool.used_bytes(); });
}

std::uint64_t take_peak_tensor_bytes() {
  return locked([](PooledAllocator& allocator) {
    return std::exchange(allocator.peak_bytes, allocator.pool.used_bytes());
  });
}

std::uint64_t resident_tensor_bytes() {
  return locked([](const PooledAllocator& allocator) { return allocator.pool.resident_bytes(); });
}

void Scratch::grow(std::size_t floats) {
  memory_.reset();
  capacity_ = 0;
  memory_ = c10::GetCPUAllocator()->allocate(floats * sizeof(float)).move_context();
  capacity_ = floats;
}

}  // namespace onmt
