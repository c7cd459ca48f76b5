#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace onmt {

// Divides the limit on the process's resident memory between the tensors and all else: the program,
// its libraries and the heap. Only the tensors' part can be enforced, so the rest is reserved.
class MemoryBudget {
 public:
  // Without a limit it takes nine tenths of what is available. Logs the choice.
  explicit MemoryBudget(std::optional<std::uint64_t> limit);

  [[nodiscard]] std::uint64_t limit() const { return limit_; }
  // "memory_limit (2.00 GiB)" or "the available memory (7.10 GiB)".
  [[nodiscard]] std::string describe() const;

  // Limits the tensors to what `other_bytes` leave.
  void reserve(std::uint64_t other_bytes) const;
  // What is left beside that much and the live tensors.
  [[nodiscard]] std::uint64_t left_beside(std::uint64_t other_bytes) const;

 private:
  bool is_given_;
  std::uint64_t limit_;
};

// What the process holds in RAM now, apart from tensors.
std::uint64_t resident_other_bytes();

// What a pass through a model may add to that: library code, and the threads' packing buffers.
std::uint64_t compute_overhead_bytes();

}  // namespace onmt
