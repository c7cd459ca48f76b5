#include "onmt/options/recipe.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "data/base/text.h"
#include "onmt/log/log.h"

namespace onmt {

bool OptionGroup::serves(Command command) const {
  return std::ranges::find(commands, command) != commands.end();
}

std::vector<const OptionSpec*> options_of(std::span<const OptionGroup> groups, Command command) {
  std::vector<const OptionSpec*> options;
  for (const OptionGroup& group : groups) {
    if (!group.serves(command)) continue;
    for (const OptionSpec& option : group.options) options.push_back(&option);
  }
  return options;
}

const OptionSpec* find_option(std::span<const OptionGroup> groups, Command command,
                              std::string_view name) {
  for (const OptionGroup& group : groups) {
    if (!group.serves(command)) continue;
    if (const OptionSpec* option = find_option(group.options, name)) return option;
  }
  return nullptr;
}

void note_obsolete_options(const Recipe& recipe) {
  if (!recipe.obsolete_keys.empty()) {
    log::info("These options are not needed here, and have no effect: {}",
              fmt::join(recipe.obsolete_keys, ", "));
  }
  for (const std::string& warning : recipe.warnings) log::warning("{}", warning);
}

void warn_of_idle(const Settings& settings, std::string_view keys, std::string_view reason) {
  for (const std::string& key : split_tokens(keys)) {
    if (!settings.is_given(key)) continue;
    const std::string value = join_tokens(settings.words(key));
    const std::string& usual = settings.fallback(key);
    if (value == usual || (parse_boolean(usual) && parse_boolean(usual) == parse_boolean(value)))
      continue;
    log::warning("{} has no effect: {}", key, reason);
  }
}

}  // namespace onmt
