#include "transforms/base/options.h"

#include <fmt/format.h>

#include "data/base/errors.h"
#include "data/base/unicode.h"

namespace onmt {

std::string side_key(Side side, std::string_view name) {
  return fmt::format("{}_{}", side_name(side), name);
}

std::string side_or_source_key(const Settings& settings, Side side, std::string_view name) {
  return side_key(settings.has(side_key(side, name)) ? side : Side::source, name);
}

void require_script_names(const Words& names, std::string_view key) {
  for (const std::string& name : names) {
    if (find_script(name)) continue;
    throw UsageError(fmt::format(
        "{}: Unicode has no script '{:.80}'; its names are like Latin, Cyrillic and Han", key,
        name));
  }
}

}  // namespace onmt
