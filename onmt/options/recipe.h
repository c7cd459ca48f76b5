#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/options/faults.h"
#include "data/options/settings.h"

// What a command was told by its flags and its YAML file, before any module has read its options
// from it.

namespace onmt {

enum class Command : std::uint8_t {
  preprocess,
  train,
  translate,
  serve,
  average,
  release,
  info,
  score,
  merge,
  import,
  trim,
  shortlist
};

// One section of the help and of the page of options.
struct OptionGroup {
  std::string_view title;
  std::vector<Command> commands;
  std::vector<OptionSpec> options;

  [[nodiscard]] bool serves(Command command) const;
};

std::vector<const OptionSpec*> options_of(std::span<const OptionGroup> groups, Command command);

// Returns null if the command has no such option.
const OptionSpec* find_option(std::span<const OptionGroup> groups, Command command,
                              std::string_view name);

// The keys of one corpus under `data`.
struct CorpusSettings {
  std::string name;
  std::string place;  // File and line, for messages.
  Settings settings;
};

struct Recipe {
  Command command;
  // The options of all commands, which last as long as the program.
  std::span<const OptionGroup> groups;
  Settings settings;
  std::vector<CorpusSettings> corpora;  // The `data` mapping, in file order.
  Words other_commands_keys;            // These were checked, but are not for this command.
  Words obsolete_keys;                  // Other toolkits' options, which do nothing here.
  Words warnings;  // About keys that do nothing, although the user may be counting on them.
  Faults faults;   // Found while reading. parse_command_line throws them together.
};

// Whether the preset leaves the size of the model and the length of the run to a plan.
inline bool has_planned_preset(const Settings& settings) {
  const std::string preset = settings.text_or("preset", "");
  return preset == "auto" || preset == "student";
}

// Logs the recipe's obsolete keys in one line, if it has any, and then its warnings.
void note_obsolete_options(const Recipe& recipe);

// Warns that each of the keys has no effect, if the user has set it to other than its default.
// The keys have spaces between them.
void warn_of_idle(const Settings& settings, std::string_view keys, std::string_view reason);

}  // namespace onmt
