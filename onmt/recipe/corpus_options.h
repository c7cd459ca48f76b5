#pragma once

#include "onmt/recipe/data_options.h"
#include "onmt/recipe/settings.h"

namespace onmt {

// Sets the style, corpora, save_data and valid_split: from a recipe's `data`, from train_src and
// its siblings, or from the manifest that `data` names.
void read_corpora(Recipe& recipe, DataOptions& data);

}  // namespace onmt
