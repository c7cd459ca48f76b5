#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "onmt/preprocess/lexicon/lexicon.h"
#include "onmt/runtime/distributed/ranks.h"
#include "onmt/train/loader/loader.h"
#include "onmt/train/memory/memory_plan.h"
#include "onmt/train/optim/optimizer.h"
#include "onmt/train/options/train_options.h"
#include "onmt/train/resume/run_state.h"
#include "onmt/train/step/step.h"

// Takes training steps: draws batches, computes the gradients on all ranks, and updates the model.
namespace onmt {

// Whether the step after so many is one of int8_share.
bool trains_for_int8(const TrainOptions& options, std::int64_t steps_done);

// Owns what a step changes: the model, the optimizer, the moving average and the loader. The
// TrainingRun owns it and all that it refers to, and only the training thread calls it.
class Learner {
 public:
  // The weights have no values until a Checkpointer restores them. The aligner may be null.
  Learner(const TrainOptions& options, const ModelDescription& description,
          const PreparedData& data, const TokenAligner* aligner, RunState& state,
          MemoryPlan& memory, const Device& device, Ranks& ranks);

  // All ranks call it together, and each does its share. If it throws, as with Interrupted, the
  // weights and the run's state are those of the last finished step.
  StepOutcome take_step();

  // From train_steps, or estimated from train_epochs. Nothing if the run has neither.
  [[nodiscard]] std::optional<std::int64_t> last_step() const;
  // The batches of all ranks in the next step.
  [[nodiscard]] std::size_t batches_per_step() const {
    return options_.batches_per_rank.at(state_.step + 1) * state_.step_ranks;
  }
  // The batches of all ranks in the steps after `done`, up to and including `last`.
  [[nodiscard]] std::uint64_t batches_between(std::int64_t done, std::int64_t last) const;
  // Estimated from the current bucket.
  [[nodiscard]] double steps_per_epoch() const;

  [[nodiscard]] Model& model() { return *model_; }
  [[nodiscard]] Optimizer& optimizer() { return optimizer_; }
  [[nodiscard]] WeightAverage& average() { return average_; }
  [[nodiscard]] const Loader& loader() const { return loader_; }

 private:
  // The sums over all ranks, which are the same on each.
  struct StepSums {
    PassTotals totals;
    double gradient_factor = 1;  // Turns the gradients, as they stand, into the step's.
    double gradient_norm = 0;    // With that factor.
  };

  [[nodiscard]] bool scales_loss() const {
    return model_->parameters().compute_type() == at::kHalf;
  }
  std::vector<EncodedPairs> take_batches();
  // This is the one place in a step that waits for the device.
  StepSums sum_over_ranks(PassResult own, const LossOptions& loss);
  StepSums compute_gradients(std::span<const EncodedPairs> batches, PairRange share,
                             double loss_scale);
  // Repeats a step whose gradients overflow in fp16, at ever lower scales.
  StepSums compute_scaled_gradients(std::span<const EncodedPairs> batches, PairRange share);

  const TrainOptions& options_;
  const PreparedData& data_;
  const TokenAligner* aligner_;
  RunState& state_;
  MemoryPlan& memory_;
  Ranks& ranks_;
  std::unique_ptr<Model> model_;
  Optimizer optimizer_;
  WeightAverage average_;
  Loader loader_;
};

}  // namespace onmt
