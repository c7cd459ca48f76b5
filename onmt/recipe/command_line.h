#pragma once

#include <optional>
#include <ostream>
#include <string>
#include <string_view>

#include "data/base/file.h"
#include "onmt/options/recipe.h"

// Turns a command's arguments, and the YAML file that they name, into its recipe.

namespace onmt {

// The release, the LibTorch and the optional libraries of this build, on three lines.
std::string version_text(std::string_view program);

// Merges the flags, the YAML file that they name, its preset and the defaults, strongest first.
// `arguments` leaves out the program's name. Returns nothing if the command has no more to do:
// after save_config, or after printing help or the version to `out`. Throws UsageError for
// anything that it does not understand.
std::optional<Recipe> parse_command_line(Command command, const Words& arguments,
                                         std::ostream& out);

// Adds the keys of a YAML file, in OpenNMT-py's flat layout or Eole's nested one, to the recipe.
// One file serves all commands, so another command's key is checked too. An unknown,
// contradictory or ill-valued key is added to recipe.faults, with file and line. Throws UsageError
// if the file cannot be read as a whole.
void read_yaml_recipe(const Path& path, Recipe& recipe);

// One flat YAML file that means the same as the recipe, without its defaults. It either names the
// preset, or has the preset's values in its place.
std::string recipe_text(const Recipe& recipe, bool spells_out_preset);

// Starts the log file, if log_file asks for one.
void open_log_file(const Settings& settings);

}  // namespace onmt
