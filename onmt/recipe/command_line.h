#pragma once

#include <optional>
#include <ostream>

#include "onmt/recipe/settings.h"

namespace onmt {

// Merges flags, the YAML file that they name, its preset and the defaults, strongest first.
// `arguments` leaves out the program's name. After printing help or the version to `out`, returns
// nothing. Throws UsageError for anything that it does not understand.
std::optional<Recipe> parse_command_line(Command command, const Words& arguments,
                                         std::ostream& out);

}  // namespace onmt
