#pragma once

#include <cstdint>
#include <optional>

#include "data/base/file.h"

// What Linux says about this process's memory and processors, including the control groups that
// limit a container or a job. A parameter `root` is the folder that holds proc and sys; tests
// replace it.
namespace onmt {

// How many processors' time the tightest group allows, if any sets a quota.
std::optional<double> processor_quota(const Path& root = "/");

// What this process holds in RAM now, and the most that it has held.
std::uint64_t resident_bytes();
std::uint64_t peak_resident_bytes();
// What it holds apart from the pages of files, such as libraries, which other processes share.
std::uint64_t private_bytes();

// How much more memory the process could take: the least that the machine and each control group
// above the process have left, counting file caches as free. Returns nothing if the system does not
// say.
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
