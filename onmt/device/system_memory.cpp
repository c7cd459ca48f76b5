#include "onmt/device/system_memory.h"

#include <sys/resource.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <utility>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "data/text.h"

namespace onmt {
namespace {

using Bytes = std::optional<std::uint64_t>;

// The number after the word `key`, or with no key the file's first word. "max" is nothing.
Bytes read_number(const Path& path, std::string_view key = {}) {
  std::ifstream file(path);
  for (std::string word; !key.empty() && file >> word && word != key;) {
  }
  std::uint64_t number = 0;
  return file >> number ? Bytes(number) : std::nullopt;
}

std::uint64_t own_status(std::string_view key) {
  return read_number("/proc/self/status", key).value_or(0) * 1024;
}

void lower(Bytes& least, Bytes other) {
  if (other && (!least || *other < *least)) least = other;
}

struct GroupFiles {
  const char* mount;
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

// `line` is from /proc/self/cgroup, as in "4:memory:/slurm/job_7" or "0::/user.slice".
Bytes left_in_hierarchy(const Path& root, const std::string& line) {
  const GroupFiles version_1{.mount = "sys/fs/cgroup/memory",
                             .limits = {"memory.limit_in_bytes"},
                             .usage = "memory.usage_in_bytes",
                             .caches = {"total_active_file", "total_inactive_file"}};
  const GroupFiles version_2{.mount = "sys/fs/cgroup",
                             .limits = {"memory.max", "memory.high"},
                             .usage = "memory.current",
                             .caches = {"active_file", "inactive_file"}};
  const std::size_t path_begin = line.find(":/");
  const bool is_version_1 = line.find("memory") < path_begin;
  if (path_begin == std::string::npos || (!is_version_1 && !line.starts_with("0::"))) return {};
  const GroupFiles& files = is_version_1 ? version_1 : version_2;
  // In a container the mount is the container's own group, and the path below it may not exist.
  Path folder = root / files.mount;
  Bytes least = left_in_group(folder, files);
  for (const Path& name : Path(line.substr(path_begin + 2))) {
    lower(least, left_in_group(folder /= name, files));
  }
  return least;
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
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) lower(least, left_in_hierarchy(root, line));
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
