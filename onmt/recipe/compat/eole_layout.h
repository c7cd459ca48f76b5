#pragma once

#include <vector>

#include "data/options/yaml.h"
#include "onmt/options/recipe.h"

// Reads Eole's recipes, which nest their options under model, training and transforms_configs.

namespace onmt {

bool has_eole_layout(const std::vector<yaml::Entry>& top_level);

// Returns the same entries under this toolkit's flat keys, with ${NAME} replaced from the
// environment. A key may come twice. Eole's own defaults are set in `recipe`. Throws UsageError.
std::vector<yaml::Entry> flatten_eole_layout(const std::vector<yaml::Entry>& top_level,
                                             const Path& path, Recipe& recipe);

// Replaces each ${NAME} in a value, or in a list's values.
yaml::Entry with_variables(const yaml::Entry& entry);

}  // namespace onmt
