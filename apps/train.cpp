#include "onmt/train/train.h"
#include "apps/run_command.h"
#include "onmt/recipe/train_from/recipe_merger.h"
#include "onmt/runtime/distributed/launch.h"

int main(int argc, char** argv) {
  const auto [rank, count] = onmt::find_launch();
  if (count > 1) onmt::log::set_rank(rank);
  onmt::run_command(onmt::Command::train, argc, argv, [&](onmt::Recipe& recipe) {
    if (const std::size_t ranks = onmt::ranks_to_start(onmt::rank_options(recipe.settings))) {
      // Checking here gives one error message for a wrong recipe, not one for each rank. The
      // warnings are left to rank 0.
      onmt::log::mute();
      onmt::resolve_options(recipe);
      onmt::require_rereadable_recipe(recipe.settings);
      return onmt::start_ranks(ranks, {argv + 1, argv + argc});
    }
    const onmt::RecipeSource source{
        .recipe = recipe, .resolve = onmt::resolve_options, .write = onmt::recipe_text};
    const int signal = onmt::train(source);
    return signal == 0 ? 0 : 128 + signal;
  });
}
