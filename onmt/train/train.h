#pragma once

#include "onmt/train/planner.h"

// The command onmt-train.
namespace onmt {

struct TrainingEnd {
  TrainOptions options;  // As they were planned.
  int signal = 0;        // The one that stopped the run, if any did.
  bool is_finished =
      false;  // It is no dry run, and has come to its end or used up its time_budget.
};

// Starts a run, or continues the one under save_model. `invocation` started with the command.
TrainingEnd train(const RecipeSource& source, const Stopwatch& invocation);

}  // namespace onmt
