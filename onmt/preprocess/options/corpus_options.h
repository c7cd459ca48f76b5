#pragma once

#include "onmt/preprocess/options/data_options.h"
#include "onmt/options/recipe.h"

namespace onmt {

// Sets the style, corpora, save_data and valid_split: from a recipe's `data`, from train_src and
// its siblings, or from the manifest that `data` names.
void read_corpora(Recipe& recipe, DataOptions& data);

}  // namespace onmt
