#include "onmt/runtime/system_resources.h"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <utility>
#include <vector>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "data/base/text.h"

namespace onmt {
namespace {

using Bytes = std::optional<std::uint64_t>;

struct ControlGroup {
  Path folder;  // It need not exist.
  bool is_version_1 = false;
};

// This process's group for a controller such as "memory", and all groups above it.
std::vector<ControlGroup> control_groups(const Path& root, std::string_view controller) {
  std::vector<ControlGroup> groups;
  std::ifstream list(root / "proc/self/cgroup");
  // As in "4:cpu,cpuacct:/slurm/job_7" or "0::/user.slice".
  for (std::string line; std::getline(list, line);) {
    const std::size_t path_begin = line.find(":/");
    if (path_begin == std::string::npos) continue;
    std::string names = line.substr(0, path_begin + 1);
    std::ranges::replace(names, ',', ':');
    const bool is_version_1 = names.find(fmt::format(":{}:", controller)) != std::string::npos;
    if (!is_version_1 && names != "0::") continue;
    // In a container the mount is the container's own group, and the path below it may not exist.
    Path folder = root / "sys/fs/cgroup" / (is_version_1 ? controller : "");
    groups.push_back({.folder = folder, .is_version_1 = is_version_1});
    for (const Path& name : Path(line.substr(path_begin + 2)))
      groups.push_back({.folder = folder /= name, .is_version_1 = is_version_1});
  }
  return groups;
}

// Reads the number after the word `key`, or with no key the file's first word. Returns nothing for
// a missing file, "max" or -1.
std::optional<std::uint64_t> read_number(const Path& path, std::string_view key = {}) {
  std::ifstream file(path);
  for (std::string word; !key.empty() && file >> word && word != key;) {
  }
  std::int64_t number = 0;
  if (file >> number && number >= 0) return static_cast<std::uint64_t>(number);
  return std::nullopt;
}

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

std::optional<double> processor_quota(const Path& root) {
  std::optional<double> least;
  for (const auto& [folder, is_version_1] : control_groups(root, "cpu")) {
    const auto time = read_number(folder / (is_version_1 ? "cpu.cfs_quota_us" : "cpu.max"));
    if (!time) continue;
    const auto period = is_version_1 ? read_number(folder / "cpu.cfs_period_us")
                                     : read_number(folder / "cpu.max", std::to_string(*time));
    if (!period || *period == 0) continue;
    const double quota = static_cast<double>(*time) / static_cast<double>(*period);
    least = std::min(least.value_or(quota), quota);
  }
  return least;
}

std::uint64_t resident_bytes() {
  return own_status("VmRSS:");
}

std::uint64_t private_bytes() {
  return own_status("RssAnon:");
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
