#pragma once

#include "onmt/train/train_options.h"

namespace onmt {

// The recipe's options. With train_from they are completed from the run's newest readable
// checkpoint, or from that file until the run has one. It writes nothing, so every rank may call
// it.
TrainOptions resolve_options(Recipe& recipe);

}  // namespace onmt
