#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "onmt/model/model.h"
#include "onmt/ops/base/pending_sum.h"
#include "onmt/train/step/micro_batcher.h"
#include "onmt/train/step/step_options.h"

// Runs batches through a model in micro-batches, for gradients or for a score. If an allocation
// fails in spite of the prediction, the work starts over with smaller micro-batches, a size that
// the MicroBatcher keeps. A pair that fails alone is skipped.
namespace onmt {

// The loss and the counts of some pairs that went through the model.
struct PassTotals {
  ops::LossTotals loss;
  std::int64_t pairs = 0;
  std::int64_t source_tokens = 0;
  std::int64_t micro_batches = 0;
  std::int64_t skipped_pairs = 0;  // Too large for memory; not among `pairs`.
  std::int64_t retries = 0;        // After a failed allocation.
  double alignment_loss = 0;       // Of guided alignment, before its weight.
  std::int64_t aligned_tokens = 0;

  PassTotals& operator+=(const PassTotals& other);

  [[nodiscard]] std::int64_t tokens() const { return source_tokens + loss.tokens; }
  // These are NaN if there are no tokens.
  [[nodiscard]] double cross_entropy() const;
  [[nodiscard]] double perplexity() const;
  [[nodiscard]] double accuracy_percent() const;
  // Per aligned token; nothing if there is none.
  [[nodiscard]] std::optional<double> alignment_cross_entropy() const;
};

// The same while the device may still be computing the loss.
struct PassResult {
  PassTotals counts;  // All but the losses.
  ops::PendingLoss loss;
  ops::PendingSum alignment_loss;
  double loss_factor = 1;             // What the summed loss was multiplied by for the gradients.
  std::vector<MicroBatch> too_large;  // They point into the batches.

  // Waits for the device.
  [[nodiscard]] PassTotals totals() const;
};

// A row of the table of objectives in step.cpp. An objective is a loss that sums over pairs, so a
// step gets the same gradients however it is split into micro-batches and among ranks.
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

// What all micro-batches of a training step have in common.
struct MicroBatchTraining {
  LossOptions loss;
  double loss_factor = 1;
  std::uint64_t step_key = 0;  // Dropout derives from it and a pair's number in the step.
};

// In training it adds to the parameters' gradients. Each pair's contribution is the same, up to
// rounding, whichever micro-batch it is in. A `guide` is one that alignment_guide has made for it.
ops::PendingLoss run_micro_batch(const Model& model, const MicroBatch& micro_batch,
                                 const SpecialIds& specials,
                                 const std::optional<MicroBatchTraining>& training,
                                 const std::shared_ptr<AlignmentGuide>& guide = nullptr);

// Null without guidance.
std::shared_ptr<AlignmentGuide> alignment_guide(const MicroBatch& micro_batch,
                                                const GuidanceOptions& guidance,
                                                const std::optional<MicroBatchTraining>& training);

// One rank's part in a step.
struct StepPart {
  std::uint64_t seed = 0;
  std::int64_t step = 0;
  PairRange pairs;
  double loss_scale = 1;
};

// Takes the parameters' gradients from zero to those of a part of a step. Its summed loss is
// divided by a count that is taken beforehand from the lengths of all the step's pairs.
PassResult accumulate_gradients(const Model& model, std::span<const EncodedPairs> batches,
                                const SpecialIds& specials, MicroBatcher& micro_batcher,
                                const LossOptions& options, const StepPart& part);

// Turns the sum of all parts' gradients into the step's: it undoes the loss scale, and takes
// skipped pairs out of the count. `totals` are those of all parts.
double gradient_factor(const PassResult& part, const PassTotals& totals,
                       const LossOptions& options);

// The cross-entropy of a batch, without gradients or dropout.
PassResult score_batch(const Model& model, const EncodedPairs& batch, const SpecialIds& specials,
                       MicroBatcher& micro_batcher, const GuidanceOptions& guidance = {});

enum class StepResult : std::uint8_t { updated, no_tokens, not_finite };

// What a whole step did on all ranks, for the reports.
struct StepOutcome {
  PassTotals totals;
  StepResult result = StepResult::updated;
  double gradient_norm = 0;  // Before clipping.
  double loss_scale = 1;
  std::size_t batches = 0;
  double next_rate = 0;
  double epochs = 0;   // Of the run so far.
  double seconds = 0;  // Waiting for data included.
  double data_wait_seconds = 0;
};

}  // namespace onmt
