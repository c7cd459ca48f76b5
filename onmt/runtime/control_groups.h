#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "data/base/file.h"

// The groups by which Linux limits a container or a job. `root` holds proc and sys.
namespace onmt {

struct ControlGroup {
  Path folder;  // It need not exist.
  bool is_version_1 = false;
};

// This process's group for a controller such as "memory", and all groups above it.
std::vector<ControlGroup> control_groups(const Path& root, std::string_view controller);

// The number after the word `key`, or with no key the file's first word. "max" and -1 are nothing.
std::optional<std::uint64_t> read_number(const Path& path, std::string_view key = {});

// How many processors' time the tightest group allows, if any sets a quota.
std::optional<double> processor_quota(const Path& root = "/");

}  // namespace onmt
