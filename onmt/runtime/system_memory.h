#pragma once

#include <cstdint>
#include <optional>

#include "data/base/file.h"

// What Linux says about memory, and the heap's part in it.
namespace onmt {

// What this process holds in RAM now, and the most that it has held.
std::uint64_t resident_bytes();
std::uint64_t peak_resident_bytes();

// What the process could still take: the least that the machine and each control group above the
// process have left, counting file caches as free. Nothing if the system does not say. `root` holds
// proc and sys.
std::optional<std::uint64_t> available_bytes(const Path& root = "/");

// Tells malloc how much freed memory to keep. Call it once, early.
void tune_heap();
// Gives the heap's free pages back to the system.
void trim_heap();

// While it lives, allocations throw std::bad_alloc once the process has grown by `bytes`.
class GrowthLimit {
 public:
  explicit GrowthLimit(std::uint64_t bytes);
  GrowthLimit(const GrowthLimit&) = delete;
  GrowthLimit& operator=(const GrowthLimit&) = delete;
  ~GrowthLimit();

 private:
  std::uint64_t previous_;
};

}  // namespace onmt
