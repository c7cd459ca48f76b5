#pragma once

#include "data/base/file.h"
#include "onmt/options/recipe.h"

// Reads the YAML file of a recipe, in the flat layout of OpenNMT-py or the nested one of Eole.

namespace onmt {

// Adds the file's keys to the recipe. One file serves all commands, so another command's key is
// checked too. Throws UsageError with file and line for an unknown, repeated or ill-valued key.
void read_yaml_recipe(const Path& path, Recipe& recipe);

}  // namespace onmt
