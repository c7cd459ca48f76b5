#pragma once

#include <optional>
#include <ostream>

#include "onmt/options/recipe.h"

namespace onmt {

// The release, the LibTorch and the optional libraries of this build, on three lines.
std::string version_text(std::string_view program);

// Merges flags, the YAML file that they name, its preset and the defaults, strongest first.
// `arguments` leaves out the program's name. After save_config, or printing help or the version to
// `out`, returns nothing. Throws UsageError for anything that it does not understand.
std::optional<Recipe> parse_command_line(Command command, const Words& arguments,
                                         std::ostream& out);

}  // namespace onmt
