#pragma once

#include "onmt/options/recipe.h"

namespace onmt {

// Writes all that the flags and the recipe set to the file that save_config names, as one flat
// recipe that means the same. Defaults are left out. Throws UsageError.
void save_config(const Recipe& recipe);

}  // namespace onmt
