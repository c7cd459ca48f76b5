#pragma once

#include <vector>

#include "onmt/options/recipe.h"
#include "onmt/options/yaml_document.h"

// Eole's recipes, which nest the options under model, training and transforms_configs.
namespace onmt {

bool has_eole_layout(const std::vector<yaml::Entry>& top_level);

// The same recipe in our flat keys, with ${NAME} replaced from the environment. A key may come
// twice. Eole's own defaults go to the recipe's settings. Throws UsageError.
std::vector<yaml::Entry> flatten_eole_layout(const std::vector<yaml::Entry>& top_level,
                                             const Path& path, Recipe& recipe);

// Replaces each ${NAME} in a value, or in a list's values.
yaml::Entry with_variables(const yaml::Entry& entry);

}  // namespace onmt
