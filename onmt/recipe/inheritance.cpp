#include "onmt/recipe/inheritance.h"

#include <fmt/ranges.h>

#include "onmt/log/log.h"
#include "onmt/recipe/heir.h"

namespace onmt {

TrainOptions inherited_train_options(Recipe& recipe, const Ancestor& ancestor) {
  Heir heir{.recipe = recipe, .ancestor = ancestor, .taken = {"the model's options"}};
  inherit_model(heir);
  inherit_coding(heir);
  inherit_learning(heir);
  TrainOptions options = train_options(recipe);
  complete_coding(heir, options);
  log::info("Taken from {}: {}", ancestor.name, fmt::join(heir.taken, "; "));
  // Resuming lists its own changes.
  if (!heir.replaced.empty() && !ancestor.is_of_this_run)
    log::info("Taken from the recipe instead: {}", fmt::join(heir.replaced, "; "));
  return options;
}

}  // namespace onmt
