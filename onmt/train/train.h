#pragma once

#include "onmt/train/train_options.h"

namespace onmt {

// onmt-train: starts a run, or continues the one under save_model. Returns the signal that stopped
// it, or 0.
int train(const TrainOptions& options);

}  // namespace onmt
