#pragma once

#include <functional>
#include <string>

#include "onmt/log/units.h"
#include "onmt/options/recipe.h"
#include "onmt/runtime/memory_budget.h"
#include "onmt/train/resume/run_start.h"

// `preset: auto`: measures the data and the device, and completes the recipe by plan_rules.h.
namespace onmt {

// A recipe as the user gave it, with the two functions of onmt/recipe that a plan needs.
struct RecipeSource {
  Recipe recipe;
  TrainOptions (*resolve)(Recipe& recipe);
  std::string (*write)(const Recipe& recipe, bool spells_out_preset);
};

// What one rank has set up before it knows its run. The training thread owns it.
struct RunSetting {
  Ranks& ranks;
  const Device& device;
  const MemoryBudget& budget;
  const RunFolder* folder;      // Null on all ranks but the first.
  const Stopwatch& invocation;  // It started with the command.
  // Runs work on that data within the memory limit.
  std::function<void(const DataOptions&, const std::function<void()>& work)> preprocess;

  // find_start on the first rank, and then broadcast_start.
  [[nodiscard]] RunStart start(const TrainOptions& options) const;
};

// Replaces `options`, which are those of the source, by the plan's, and returns their start. A run
// that has a checkpoint keeps the plan that is in it. All ranks call it, and get the same plan.
// Throws UsageError if time_budget is too short for any training.
RunStart plan_run(const RecipeSource& source, const RunSetting& setting, TrainOptions& options);

}  // namespace onmt
