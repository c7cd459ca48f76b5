#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

// The allocator of CPU tensors. Linux kills a process that outgrows memory instead of failing its
// allocation, so this allocator counts bytes and throws std::bad_alloc at a limit. Any thread may
// call these functions.
namespace onmt {

// Makes LibTorch take CPU tensors from a BlockPool. Call it before the first tensor is made.
void install_cpu_allocator();

// Bounds the tensors and the pages that are kept for later ones. There is no limit at first.
void limit_tensor_bytes(std::uint64_t bytes);

// The memory of the tensors that are alive, in whole pages.
std::uint64_t live_tensor_bytes();
// The highest live_tensor_bytes since the last call.
std::uint64_t take_peak_tensor_bytes();
// The allocator's part of the process's resident memory.
std::uint64_t resident_tensor_bytes();

// A kernel's working space, for one thread. It comes from the tensors' allocator, so it counts
// against their limit.
class Scratch {
 public:
  // Makes room for at least this many floats, aligned for any vector. The content is unspecified.
  void reserve(std::size_t floats) {
    if (floats > capacity_) grow(floats);
  }

  [[nodiscard]] float* data() const { return static_cast<float*>(memory_.get()); }

 private:
  void grow(std::size_t floats);

  std::unique_ptr<void, void (*)(void*)> memory_{nullptr, nullptr};
  std::size_t capacity_ = 0;
};

}  // namespace onmt
