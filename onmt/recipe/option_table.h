#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "onmt/options/help.h"
#include "onmt/options/recipe.h"

// The table of all commands, and the table of all options. Each module declares its own rows, and
// here they get their titles and the commands that they serve.

namespace onmt {

// The commands that read a YAML recipe, in the order in which a key is looked up among them.
inline constexpr std::array kRecipeCommands{Command::train, Command::preprocess,
                                            Command::translate};

std::span<const CommandText> command_texts();
const CommandText& command_text(Command command);

std::span<const OptionGroup> option_groups();

inline std::vector<const OptionSpec*> options_of(Command command) {
  return options_of(option_groups(), command);
}

// Returns null if the command has no such option.
inline const OptionSpec* find_option(Command command, std::string_view name) {
  return find_option(option_groups(), command, name);
}

// The content of docs/options.md.
std::string option_reference_page();

}  // namespace onmt
