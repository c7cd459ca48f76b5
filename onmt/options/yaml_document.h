#pragma once

#include <yaml-cpp/yaml.h>

#include <optional>
#include <string>
#include <vector>

#include "data/base/file.h"
#include "data/options/values.h"

// YAML within limits. Each function throws UsageError with file and line.
namespace onmt::yaml {

inline constexpr std::size_t kMaxValueBytes = 1 << 14;

struct Entry {
  std::string key;
  std::string place;
  YAML::Node value;
};

// The file's one mapping.
YAML::Node parse_document(const Path& path);

// The entries of a mapping in file order, then those that a merge key adds. A repeated key, which
// yaml-cpp itself lets pass, is refused.
std::vector<Entry> entries_of(const YAML::Node& mapping, const Path& path);

// Nothing for a mapping, a nested list, or a list past the limit.
std::optional<Words> as_words(const YAML::Node& node);

}  // namespace onmt::yaml
