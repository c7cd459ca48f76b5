#include "onmt/device/allocator.h"

#include <c10/core/Allocator.h>

#include <fstream>
#include <mutex>
#include <new>
#include <string>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "onmt/device/block_pool.h"

namespace onmt {
namespace {

constexpr std::size_t kSegmentBytes = 64 << 20;
// Smaller tensors come from the heap, where they cannot split the pool's large free blocks.
constexpr std::size_t kSmallestPooled = 32 << 10;
constexpr std::align_val_t kAlignment{BlockPool::kAlignment};

class PooledAllocator final : public c10::Allocator {
 public:
  // Never destroyed, since LibTorch frees tensors during exit.
  static PooledAllocator& instance() {
    static auto* const allocator = new PooledAllocator;
    return *allocator;
  }

  c10::DataPtr allocate(std::size_t bytes) override {
    void* address = nullptr;
    if (bytes >= kSmallestPooled) {
      const std::scoped_lock lock(mutex_);
      address = pool_.allocate(bytes);
    } else if (bytes > 0) {
      address = ::operator new(bytes, kAlignment);
    }
    return {address, address, &release, c10::Device(c10::kCPU)};
  }

  [[nodiscard]] c10::DeleterFnPtr raw_deleter() const override { return &release; }

  void copy_data(void* destination, const void* source, std::size_t bytes) const override {
    default_copy_data(destination, source, bytes);
  }

  std::size_t used_bytes() {
    const std::scoped_lock lock(mutex_);
    return pool_.used_bytes();
  }

 private:
  static void release(void* address) {
    PooledAllocator& self = instance();
    const std::scoped_lock lock(self.mutex_);
    if (!self.pool_.release(static_cast<std::byte*>(address)))
      ::operator delete(address, kAlignment);
  }

  std::mutex mutex_;
  BlockPool pool_{kSegmentBytes};
};

}  // namespace

void install_cpu_allocator() {
  c10::SetAllocator(c10::kCPU, &PooledAllocator::instance(), /*priority=*/1);
#ifdef __GLIBC__
  // oneDNN takes packing buffers from malloc in every product; let it keep their pages too.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
#endif
}

std::uint64_t pooled_tensor_bytes() {
  return PooledAllocator::instance().used_bytes();
}

std::uint64_t peak_resident_bytes() {
  // getrusage would include the peak of the process that started this one.
  std::ifstream status("/proc/self/status");
  std::uint64_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kibibytes;
  }
  return kibibytes * 1024;
}

}  // namespace onmt
