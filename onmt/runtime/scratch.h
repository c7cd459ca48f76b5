#pragma once

#include <cstddef>
#include <memory>

namespace onmt {

// A kernel's working space. It comes from the tensors' allocator, so it counts against their limit.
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
