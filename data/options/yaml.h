#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "data/base/file.h"
#include "data/options/faults.h"
#include "data/options/settings.h"

// Reads and writes YAML, within limits that no file can exceed through aliases or nesting. This is
// the only module that sees yaml-cpp. Errors are UsageErrors that give the file and the line.

namespace YAML {
class Node;
}  // namespace YAML

namespace onmt::yaml {

struct Entry;

// A scalar, a list, a mapping or null. Copies share one node, and are for one thread.
class Value {
 public:
  explicit Value(const YAML::Node& node);
  explicit Value(const std::string& scalar);
  explicit Value(const Words& list);

  [[nodiscard]] bool is_null() const;
  [[nodiscard]] bool is_scalar() const;
  [[nodiscard]] bool is_mapping() const;
  // Empty unless it is a scalar.
  [[nodiscard]] const std::string& text() const;
  // Nothing for a mapping, a nested list, or a list of more than 16 KiB.
  [[nodiscard]] std::optional<Words> words() const;
  // A mapping's entries in file order, then those that a merge key adds. A key that is repeated
  // with the same value counts once. With another value it is a fault, which is thrown or added to
  // `faults`.
  [[nodiscard]] std::vector<Entry> entries(const Path& path, Faults* faults = nullptr) const;
  [[nodiscard]] bool means_the_same_as(const Value& other) const;

  [[nodiscard]] const YAML::Node& node() const { return *node_; }

 private:
  std::shared_ptr<const YAML::Node> node_;
};

struct Entry {
  std::string key;
  std::string place;  // File and line, for messages.
  Value value;
};

// The entries of the one mapping that `text`, the content of the file at `path`, must hold.
std::vector<Entry> parse_document(const std::string& text, const Path& path, Faults& faults);

// The keys and values of a file that is one mapping of scalars, of any size. No key is special.
std::vector<std::pair<std::string, std::string>> parse_scalar_mapping(const std::string& text,
                                                                      const Path& path);

// Sets the option to the entry's value. A null value leaves it as it is.
void set_option(const OptionSpec& option, const Entry& entry, Settings& settings);

using Mapping = std::map<std::string, Words>;

// A document that has the named `sections`, if there are any, under `key`, and then `top_level`.
std::string write_document(const std::string& key,
                           const std::vector<std::pair<std::string, Mapping>>& sections,
                           const Mapping& top_level);

}  // namespace onmt::yaml
