#pragma once

#include "data/base/file.h"
#include "onmt/options/recipe.h"

namespace onmt {

// Adds a YAML file's keys to the recipe. One file serves all commands, so another command's key is
// checked too. Throws UsageError with file and line for an unknown, repeated or ill-valued key.
void read_yaml_recipe(const Path& path, Recipe& recipe);

// The entries of an option of type mapping. A Python literal of this kind is YAML too. Throws
// UsageError, naming the option `key`.
std::vector<std::pair<std::string, Words>> parse_mapping(const std::string& text,
                                                         std::string_view key);

}  // namespace onmt
