#include "onmt/runtime/system_memory.h"

#include <sys/resource.h>

#include <algorithm>
#include <string>
#include <utility>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "data/base/text.h"
#include "onmt/runtime/control_groups.h"

namespace onmt {
namespace {

using Bytes = std::optional<std::uint64_t>;

std::uint64_t own_status(std::string_view key) {
  return read_number("/proc/self/status", key).value_or(0) * 1024;
}

void lower(Bytes& least, Bytes other) {
  if (other && (!least || *other < *least)) least = other;
}

struct GroupFiles {
  Tokens limits;
  const char* usage;
  Tokens caches;  // Keys of memory.stat.
};

Bytes left_in_group(const Path& folder, const GroupFiles& files) {
  Bytes limit;
  for (const std::string& name : files.limits) lower(limit, read_number(folder / name));
  if (!limit) return std::nullopt;
  std::uint64_t used = read_number(folder / files.usage).value_or(0);
  for (const std::string& key : files.caches) {
    used -= std::min(used, read_number(folder / "memory.stat", key).value_or(0));
  }
  return *limit - std::min(*limit, used);
}

std::uint64_t exchange_data_limit(std::uint64_t bytes, bool only_lowers) {
  rlimit limit{};
  ::getrlimit(RLIMIT_DATA, &limit);
  const std::uint64_t previous = std::exchange(limit.rlim_cur, bytes);
  if (!only_lowers || bytes < previous) ::setrlimit(RLIMIT_DATA, &limit);
  return previous;
}

}  // namespace

std::uint64_t resident_bytes() {
  return own_status("VmRSS:");
}

std::uint64_t peak_resident_bytes() {
  // getrusage would include the peak of the process that started this one.
  return own_status("VmHWM:");
}

std::optional<std::uint64_t> available_bytes(const Path& root) {
  Bytes least = read_number(root / "proc/meminfo", "MemAvailable:");
  if (least) *least *= 1024;
  const GroupFiles version_1{.limits = {"memory.limit_in_bytes"},
                             .usage = "memory.usage_in_bytes",
                             .caches = {"total_active_file", "total_inactive_file"}};
  const GroupFiles version_2{.limits = {"memory.max", "memory.high"},
                             .usage = "memory.current",
                             .caches = {"active_file", "inactive_file"}};
  for (const auto& [folder, is_version_1] : control_groups(root, "memory"))
    lower(least, left_in_group(folder, is_version_1 ? version_1 : version_2));
  return least;
}

void tune_heap() {
#ifdef __GLIBC__
  // oneDNN takes packing buffers from malloc in every product; let it keep their pages.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);  // NOLINT(concurrency-mt-unsafe): no thread runs yet.
  mallopt(M_TRIM_THRESHOLD, 32 << 20);  // NOLINT(concurrency-mt-unsafe)
#endif
}

void trim_heap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

GrowthLimit::GrowthLimit(std::uint64_t bytes)
    : previous_(exchange_data_limit(own_status("VmData:") + bytes, /*only_lowers=*/true)) {}

GrowthLimit::~GrowthLimit() {
  exchange_data_limit(previous_, /*only_lowers=*/false);
}

}  // namespace onmt
