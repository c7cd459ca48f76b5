#pragma once

#include "onmt/train/options/train_options.h"

// Gives onmt-train its options, reading a checkpoint for them if the recipe has train_from.

namespace onmt {

// With train_from, the recipe is completed from the run's newest readable checkpoint, or from the
// file that train_from names until the run has one. It writes nothing, so every rank may call it.
TrainOptions resolve_options(Recipe& recipe);

}  // namespace onmt
