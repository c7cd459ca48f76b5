#include "onmt/runtime/control_groups.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <string>

namespace onmt {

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

std::optional<std::uint64_t> read_number(const Path& path, std::string_view key) {
  std::ifstream file(path);
  for (std::string word; !key.empty() && file >> word && word != key;) {
  }
  std::int64_t number = 0;
  if (file >> number && number >= 0) return static_cast<std::uint64_t>(number);
  return std::nullopt;
}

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

}  // namespace onmt
