#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>

#include "data/base/errors.h"
#include "onmt/ops/plain.h"
#include "onmt/train/resume/frozen_weights.h"
#include "onmt/train/loader/loader.h"
#include "onmt/train/memory/memory_plan.h"
#include "onmt/train/optim/optimizer.h"
#include "onmt/train/resume/run_state.h"
#include "onmt/train/step_sums.h"
#include "onmt/train/valid_translation.h"
#include "onmt/train/loader/validation_set.h"
#include "onmt/train/optim/weight_average.h"

namespace onmt {

// What a run starts from.
struct RunStart {
  PreparedData data;
  RunState state;
  std::optional<TensorFile> checkpoint;  // With the weights and the optimizer's state.
  Inheritance inherits;
  bool is_of_other_run = false;                     // The checkpoint is train_from.
  std::optional<Vocabularies> former_vocabularies;  // Its own, where update_vocab replaces them.
};

enum class StepResult : std::uint8_t { updated, no_tokens, not_finite };

struct StepOutcome {
  PassTotals totals;
  StepResult result = StepResult::updated;
  double gradient_norm = 0;  // Before clipping.
  double loss_scale = 1;
  std::size_t batches = 0;
  double next_rate = 0;
  double seconds = 0;  // Waiting for data included.
  double data_wait_seconds = 0;
};

// A model with its optimizer and data, within a memory budget. It changes no file. Where a method
// throws, as with Interrupted, the weights and the state are those of the last finished step.
// Every rank has one and takes the same steps and validations, doing its share of each.
class Learner {
 public:
  // Throws UsageError if the data or the memory will not do. The references outlive this object.
  Learner(const TrainOptions& options, RunStart start, const MemoryBudget& budget,
          const Device& device, Ranks& ranks);

  // Runs the largest pieces that training and validation are known to hold, and learns nothing from
  // them but a smaller cut. Throws UsageError if no pair of either fits.
  void rehearse();

  StepOutcome take_step();

  // Ends once it has seen `enough_tokens`, of both sides.
  PassTotals validate(const ValidationSet& set, std::uint64_t enough_tokens = UINT64_MAX);

  // For valid_metrics; see translate_validation. A sample is for timing.
  TranslatedValidation translate_validation(const ValidationSet& set, bool is_sample = false);

  // It refers to the live tensors. Throws Diverged if a weight is not finite.
  [[nodiscard]] TensorFileContent checkpoint();

  // By train_steps, or as far as can be told by train_epochs. Nothing if the run has no such end.
  [[nodiscard]] std::optional<std::int64_t> last_step() const;

  // Over all ranks: of that step, of the next, and of those after one step up to another.
  [[nodiscard]] std::size_t batches_in(std::int64_t step) const {
    return options_.batches_per_rank.at(step) * state_.step_ranks;
  }
  [[nodiscard]] std::size_t batches_per_step() const { return batches_in(state_.step + 1); }
  [[nodiscard]] std::uint64_t batches_between(std::int64_t done, std::int64_t last) const;
  // Going by the current bucket.
  [[nodiscard]] double steps_per_epoch() const;
  // Whether this invocation began with the weights of train_from.
  [[nodiscard]] bool began_from_other_run() const { return began_from_other_run_; }
  [[nodiscard]] const MemoryBudget& budget() const { return memory_.budget(); }
  [[nodiscard]] Ranks& ranks() const { return ranks_; }
  [[nodiscard]] RunState& state() { return state_; }
  [[nodiscard]] const Model& model() const { return *model_; }
  [[nodiscard]] const Loader& loader() const { return loader_; }
  // The first chooses the best checkpoint.
  [[nodiscard]] const std::deque<ValidationSet>& validation_sets() const { return validation_; }
  [[nodiscard]] const FixedMemory& fixed_memory() const { return memory_.fixed(); }

 private:
  [[nodiscard]] const SpecialIds& specials() const {
    return description_.vocabularies.target.specials();
  }
  // Gives the weights, the optimizer and the average their first values.
  void fill_from(const RunStart& start);
  void warn_of_too_large(const std::vector<MicroBatch>& pairs, const ValidationSet* set = nullptr) const;
  [[nodiscard]] bool scales_loss() const {
    return model_->parameters().compute_type() == at::kHalf;
  }
  std::vector<EncodedPairs> take_batches();
  StepSums compute_gradients(std::span<const EncodedPairs> batches, double loss_scale);
  // Repeats a step whose gradients overflow in fp16, at ever lower scales.
  StepSums compute_scaled_gradients(std::span<const EncodedPairs> batches);

  const TrainOptions& options_;
  Ranks& ranks_;
  bool began_from_other_run_;
  std::unique_ptr<ops::ReferenceOpsScope> reference_ops_;
  PreparedData data_;
  RunState state_;
  ModelDescription description_;
  std::deque<ValidationSet> validation_;
  MemoryPlan memory_;
  std::unique_ptr<Model> model_;
  Optimizer optimizer_;
  WeightAverage average_;
  FrozenWeights frozen_;
  Loader loader_;
};

// Ends a run whose numbers are no longer finite.
class Diverged : public RunError {
 public:
  explicit Diverged(std::string_view finding);
};

}  // namespace onmt
