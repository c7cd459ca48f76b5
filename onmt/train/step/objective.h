#pragma once

#include <cstdint>
#include <span>

#include "onmt/model/model.h"
#include "onmt/ops/base/pending_sum.h"
#include "onmt/train/step/step_options.h"

// The table of objectives. An objective is a loss that sums over pairs, so a step gets the same
// gradients however it is split into micro-batches and among ranks.
namespace onmt {

struct TrainingObjective {
  // What a step's summed loss is divided by, given its pairs and its target tokens with end tokens.
  std::int64_t (*denominator)(const LossOptions& options, std::int64_t pairs, std::int64_t tokens);

  // Runs one micro-batch forward and backward, and adds to the parameters' gradients those of
  // `factor` times its summed loss. `targets` has an id or kNoTarget for each row of pass.target.
  // Returns the plain cross-entropy, which the reports show. It must not wait for the device.
  ops::PendingLoss (*add_gradients)(const Model& model, const Pass& pass,
                                    std::span<const TokenId> targets, const LossOptions& options,
                                    double factor);
};

const TrainingObjective& objective_of(const LossOptions& options);

}  // namespace onmt
