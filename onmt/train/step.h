#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "onmt/train/train_options.h"
#include "onmt/train/micro_batch.h"

namespace onmt {

// What a pass over some pairs amounted to.
struct PassTotals {
  ops::LossTotals loss;
  std::int64_t pairs = 0;
  std::int64_t source_tokens = 0;
  std::int64_t pieces = 0;
  std::int64_t skipped_pairs = 0;  // Too large for memory; not among `pairs`.
  std::int64_t retries = 0;        // After a failed allocation.

  PassTotals& operator+=(const PassTotals& other);

  [[nodiscard]] std::int64_t tokens() const { return source_tokens + loss.tokens; }
  // These are NaN if there are no tokens.
  [[nodiscard]] double cross_entropy() const;
  [[nodiscard]] double perplexity() const;
  [[nodiscard]] double accuracy_percent() const;
};

struct PassResult {
  PassTotals counts;  // All but the loss.
  ops::PendingLoss loss;
  double loss_factor = 1;        // What the summed loss was multiplied by for the gradients.
  std::vector<MicroBatch> too_large;  // They point into the batches.

  // Waits for the device.
  [[nodiscard]] PassTotals totals() const;
};

// One process's part in a step.
struct StepPart {
  std::uint64_t seed = 0;
  std::int64_t step = 0;
  PairRange pairs;
  double loss_scale = 1;
};

// Both run batches through the model in pieces that fit. If an allocation fails all the same, they
// start over with a smaller cut, which the cutter remembers; a pair that fails alone is skipped.

// Takes the parameters' gradients from zero to those of a part of a step. Its summed loss is
// divided by a count that is taken beforehand from the lengths of all the step's pairs.
PassResult accumulate_gradients(const Model& model, std::span<const EncodedPairs> batches,
                                const SpecialIds& specials, MicroBatcher& micro_batcher,
                                const LossOptions& options, const StepPart& part);

// Turns the sum of all parts' gradients into the step's: it undoes the loss scale, and takes
// skipped pairs out of the count. `totals` are those of all parts.
double gradient_factor(const PassResult& part, const PassTotals& totals,
                       const LossOptions& options);

// Without gradients or dropout.
PassResult score_batch(const Model& model, const EncodedPairs& batch, const SpecialIds& specials,
                       MicroBatcher& micro_batcher);

}  // namespace onmt
