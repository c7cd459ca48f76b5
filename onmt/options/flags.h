#pragma once

#include <functional>
#include <ostream>
#include <string>
#include <string_view>

#include "onmt/options/help.h"
#include "onmt/options/recipe.h"

// Reads a command's flags, which take one dash or two. This is the only module that sees CLI11,
// which lays out the list of all options. It does not parse them, since it would change a value
// such as [de] and refuse -heads beside -h.

namespace onmt {

struct FlagRules {
  std::string version;      // What -version prints.
  std::string_view footer;  // A sentence at the end of both help texts.
  // Gives the present name for an old one, and any other name as it is.
  std::function<std::string_view(std::string_view)> present_name;
  // Likewise for a value, given the name as it was written.
  std::function<std::string(std::string_view, const std::string&)> present_value;
  // Called for a name that is none of the command's options. It returns a row that the help does
  // not show, or throws UsageError. A list without a help text may stand alone, and is then "true".
  std::function<const OptionSpec*(std::string_view)> find_unlisted;
};

// Sets the command's defaults and then its flags in recipe.settings. `arguments` leaves out the
// program's name. Returns false if they asked for help or the version, which then went to `out`.
// What it does not understand is added to recipe.faults.
bool read_flags(const CommandText& command, const FlagRules& rules, const Words& arguments,
                Recipe& recipe, std::ostream& out);

}  // namespace onmt
