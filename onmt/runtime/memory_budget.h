#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "onmt/runtime/device.h"

namespace onmt {

// Divides the limit on the device's memory between the tensors and all else. Only the tensors' part
// can be enforced, so the rest is reserved: on the CPU the program, its libraries and the heap; on
// a GPU the CUDA context. Sizes called `host_bytes` are of the former, and do not count on a GPU.
class MemoryBudget {
 public:
  // Without a limit it takes nine tenths of what is available, on the CPU shared among
  // `neighbours`. Logs the choice.
  explicit MemoryBudget(std::optional<std::uint64_t> limit, const Device& device = {},
                        const Neighbours& neighbours = {}, bool has_other_ranks = false);

  [[nodiscard]] std::uint64_t limit() const { return limit_; }
  // "memory_limit (2.00 GiB)" or "the available memory (7.10 GiB)".
  [[nodiscard]] std::string describe() const;
  [[nodiscard]] bool is_for_host() const { return !is_for_gpu_; }

  // What the device holds beside tensors.
  [[nodiscard]] std::uint64_t other_bytes(std::uint64_t host_bytes) const;
  // Limits the tensors to what that leaves.
  void reserve(std::uint64_t host_bytes) const;
  // A copy that never reserves less, for work that borrows the room of a piece.
  [[nodiscard]] MemoryBudget keeping(std::uint64_t host_bytes) const;
  // What is left beside that and the live tensors.
  [[nodiscard]] std::uint64_t left_beside(std::uint64_t host_bytes) const;

  // What the process holds of the device: for tensors, in all, and at most so far. A CUDA context
  // counts with its reserve.
  [[nodiscard]] std::uint64_t pooled_bytes() const;
  [[nodiscard]] std::uint64_t held_bytes() const;
  [[nodiscard]] std::uint64_t peak_bytes() const;

 private:
  bool is_given_;
  bool is_for_gpu_;
  std::uint64_t overhead_;  // Of the context on a GPU, and of summing gradients.
  std::uint64_t limit_;
  std::uint64_t least_host_bytes_ = 0;
};

// What the process holds in RAM now, apart from tensors.
std::uint64_t resident_other_bytes();

// What a pass through a model may add to that: library code, and the threads' packing buffers.
std::uint64_t compute_overhead_bytes();

}  // namespace onmt
