#pragma once

#include "onmt/runtime/distributed/ranks.h"
#include "onmt/train/step.h"

namespace onmt {

// What all ranks together made of a step; the same on each.
struct StepSums {
  PassTotals totals;
  double gradient_factor = 1;  // Turns the gradients, as they stand, into the step's.
  double gradient_norm = 0;    // With that factor.
};

// Sums the ranks' gradients and totals. It is the one place in a step that waits for the device.
StepSums sum_over_ranks(Ranks& ranks, const ParameterSet& parameters, PassResult own,
                        const LossOptions& options);

}  // namespace onmt
