#include "onmt/recipe/train_from/checkpoint_options.h"

#include <fmt/ranges.h>

#include "onmt/log/log.h"
#include "onmt/recipe/train_from/recipe_merger.h"

namespace onmt {

TrainOptions inherited_train_options(Recipe& recipe, const CheckpointOptions& checkpoint) {
  RecipeMerger merger{.recipe = recipe, .checkpoint = checkpoint, .taken = {"the model's options"}};
  inherit_model(merger);
  inherit_tokenization(merger);
  inherit_learning(merger);
  TrainOptions options = train_options(recipe);
  complete_tokenization(merger, options);
  log::info("Taken from {}: {}", checkpoint.name, fmt::join(merger.taken, "; "));
  // Resuming lists its own changes.
  if (!merger.replaced.empty() && !checkpoint.is_of_this_run)
    log::info("Taken from the recipe instead: {}", fmt::join(merger.replaced, "; "));
  return options;
}

}  // namespace onmt
