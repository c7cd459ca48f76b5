#pragma once

#include "onmt/train/planner.h"

// The command onmt-train.
namespace onmt {

// Starts a run, or continues the one under save_model. Returns the signal that stopped it, or 0.
int train(const RecipeSource& source);

}  // namespace onmt
