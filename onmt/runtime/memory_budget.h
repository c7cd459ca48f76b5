#pragma once

#include <c10/util/Exception.h>

#include <cstdint>
#include <new>
#include <optional>
#include <string>
#include <vector>

#include "onmt/runtime/device.h"

// Keeps a process within memory_limit.
namespace onmt {

// Divides the limit on the device's memory between tensors and everything else. Only the tensors'
// part can be enforced, so the rest is set aside: on the CPU for the program, its libraries and the
// heap, and on a GPU for the CUDA context. A parameter called `host_bytes` is the caller's estimate
// of the former, and is ignored on a GPU. The class is a plain value, but reserve() sets the limit
// of the whole process.
class MemoryBudget {
 public:
  // Without a limit it takes nine tenths of what is available, on the CPU shared among
  // `neighbours`. On a GPU it measures the context, so the kernels and ranks must have been
  // started. Logs the choice.
  explicit MemoryBudget(std::optional<std::uint64_t> limit, const Device& device = {},
                        const Neighbours& neighbours = {}, bool has_other_ranks = false);

  [[nodiscard]] std::uint64_t limit() const { return limit_; }
  // "memory_limit (2.00 GiB)" or "the available memory (7.10 GiB)".
  [[nodiscard]] std::string describe() const;
  [[nodiscard]] bool is_for_host() const { return !is_for_gpu_; }

  // The memory that is set aside for everything but tensors.
  [[nodiscard]] std::uint64_t other_bytes(std::uint64_t host_bytes) const;
  // Limits the tensors to what other_bytes leaves of the limit.
  void reserve(std::uint64_t host_bytes) const;
  // A copy that sets aside at least `host_bytes`, for work that borrows the memory of a
  // micro-batch, such as translation during validation.
  [[nodiscard]] MemoryBudget keeping(std::uint64_t host_bytes) const;
  // What is left of the limit after other_bytes and the live tensors.
  [[nodiscard]] std::uint64_t left_beside(std::uint64_t host_bytes) const;

  // Unless the user has chosen their number, lowers the threads until the reserve for all but the
  // first takes at most half of what the limit leaves. `needed` counts the reserve of all.
  void fit_threads(const Device& device, std::uint64_t needed) const;

  // The device memory that the process holds: for tensors, in all, and in all at its peak. A CUDA
  // context counts with the size that was set aside for it.
  [[nodiscard]] std::uint64_t pooled_bytes() const;
  [[nodiscard]] std::uint64_t held_bytes() const;
  [[nodiscard]] std::uint64_t peak_bytes() const;

 private:
  bool is_given_;
  bool is_for_gpu_;
  std::uint64_t overhead_;  // For the CUDA context, and for summing gradients over ranks.
  std::uint64_t limit_;
  std::uint64_t least_host_bytes_ = 0;
};

// The parts of what some work needs, for the message that refuses it.
struct MemoryNeed {
  struct Part {
    std::string name;
    std::uint64_t bytes = 0;
    std::string remedy;  // Empty if the user cannot make it smaller.
  };
  std::vector<Part> parts;

  [[nodiscard]] std::uint64_t total() const;
  // Gives a limit that is enough, all parts, and the remedy for the largest that has one.
  [[nodiscard]] std::string describe_shortage(std::string_view work,
                                              const MemoryBudget& budget) const;
};

// What the process holds in RAM now, apart from tensors.
std::uint64_t resident_other_bytes();

// What a pass through a model may add to resident_other_bytes: library code, and the threads'
// packing buffers.
std::uint64_t compute_overhead_bytes();
// The threads' part of that.
inline constexpr std::uint64_t kBytesPerThread = 8 << 20;
std::uint64_t thread_reserve_bytes();

// What to set aside on a card for the CUDA context, cuBLAS and NCCL, judged by its memory after
// they have been used.
std::uint64_t context_bytes(const gpu::Memory& memory);

// cuBLAS and the loading of kernels take memory from the driver, and have their own errors when
// there is none. For such an error, this gives the allocator's cache back and returns true.
bool recover_from_gpu_shortage(const c10::Error& error);

// Returns false if `work` ran out of memory, on the CPU or on a GPU.
template <class Work>
bool fits_in_memory(const Work& work) {
  try {
    work();
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  } catch (const c10::OutOfMemoryError&) {
    return false;
  } catch (const c10::Error& error) {
    if (recover_from_gpu_shortage(error)) return false;
    throw;
  }
}

}  // namespace onmt
