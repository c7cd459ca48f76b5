#pragma once

#include <cstdint>
#include <optional>

#include "onmt/model/model.h"
#include "onmt/ops/output_loss.h"
#include "onmt/train/memory/micro_batcher.h"

namespace onmt {

// How a piece takes part in a training step.
struct MicroBatchTraining {
  ops::Objective objective;
  DropoutRates dropout;
  std::uint64_t step_key = 0;
};

// Runs pairs through the model together. In training it adds to the parameters' gradients, and each
// pair's share is the same, up to rounding, however its step is cut into pieces.
ops::PendingLoss run_micro_batch(const Model& model, const MicroBatch& piece, const SpecialIds& specials,
                           const std::optional<MicroBatchTraining>& training);

}  // namespace onmt
