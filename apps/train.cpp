#include "onmt/train/train.h"

#include <algorithm>
#include <cmath>

#include "apps/run_command.h"
#include "onmt/distill/student_release.h"
#include "onmt/distill/teacher.h"
#include "onmt/recipe/train_from/recipe_merger.h"
#include "onmt/runtime/distributed/launch.h"
#include "onmt/runtime/long_work.h"

namespace onmt {
namespace {

// Throws what the run would throw of its options, and logs nothing.
void check_options(const Recipe& recipe, const DistillOptions& distill) {
  const log::Quiet quiet;
  Recipe translated = as_if_translated(recipe, distill);
  resolve_options(translated);
}

// A teacher's work, the training, and a student's release. Returns the signal that stopped them, or
// 0.
int run_stages(const Recipe& recipe, bool is_first_rank) {
  const Stopwatch invocation;
  const DistillOptions distill = distill_options(recipe);
  if (!distill.teachers.empty()) check_options(recipe, distill);
  const auto seconds = [&](const char* key) {
    return parse_seconds(recipe.settings.text_or(key, "")).value_or(INFINITY);
  };
  const double most_seconds = std::min(seconds("max_time"), seconds("time_budget"));
  const auto is_overdue = [&] { return invocation.seconds() >= most_seconds; };
  try {
    const TrainingEnd end = train({.recipe = with_teacher_translations(recipe, distill, is_overdue),
                                   .resolve = resolve_options,
                                   .write = recipe_text},
                                  invocation);
    if (end.is_finished && distill.releases && is_first_rank)
      as_started_work([&] { release_student(end.options, recipe, distill); });
    return end.signal;
  } catch (const Interrupted&) {
    log::info("Stopped by {}; the same command goes on from here",
              stop_signal() == 0 ? "max_time or time_budget" : "a signal");
    return stop_signal();
  }
}

}  // namespace
}  // namespace onmt

int main(int argc, char** argv) {
  const auto [rank, count] = onmt::find_launch();
  if (count > 1) onmt::log::set_rank(rank);
  onmt::run_command(onmt::Command::train, argc, argv, [&](const onmt::Recipe& recipe) {
    if (const std::size_t ranks = onmt::ranks_to_start(onmt::rank_options(recipe.settings))) {
      // Checking here gives one error message for a wrong recipe, not one for each rank. The
      // warnings are left to rank 0.
      onmt::log::mute();
      onmt::check_options(recipe, onmt::distill_options(recipe));
      onmt::require_rereadable_recipe(recipe.settings);
      return onmt::start_ranks(ranks, {argv + 1, argv + argc});
    }
    const int signal = onmt::run_stages(recipe, rank == 0);
    return signal == 0 ? 0 : 128 + signal;
  });
}
