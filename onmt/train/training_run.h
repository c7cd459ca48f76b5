#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>

#include "onmt/ops/dispatch.h"
#include "onmt/train/learner.h"
#include "onmt/train/options/train_options.h"
#include "onmt/train/plan_rules.h"
#include "onmt/train/resume/checkpointer.h"
#include "onmt/train/validation/validator.h"

// Builds the parts of a run and connects them, and declares the two ways to drive the result.
namespace onmt {

// The steps, validations and checkpoints that a run still has before it.
struct RemainingWork {
  std::int64_t steps = 0;
  std::int64_t validations = 0;
  // At most, since each validation may be the best. Saves by the clock are not counted.
  std::int64_t saves = 0;

  bool operator==(const RemainingWork&) const = default;
};

// What follows `step`. Nothing if the run has no last step.
std::optional<RemainingWork> remaining_work(const RunOptions& run, std::int64_t step,
                                            std::optional<std::int64_t> last_step, bool validates,
                                            double steps_per_epoch = 1);

// The most checkpoints that are on disk at once. Nothing if neither keep_checkpoint nor the number
// of saves limits them.
std::optional<std::int64_t> most_checkpoints(const RunOptions& run,
                                             std::optional<std::int64_t> saves);

// Every rank has one, which only its training thread uses. It changes no file. Later members refer
// to earlier ones.
struct TrainingRun {
  // Throws UsageError if the data or the memory will not do. The references outlive this object.
  TrainingRun(const TrainOptions& train_options, RunStart start, const MemoryBudget& budget,
              const Device& device, Ranks& all_ranks);
  TrainingRun(const TrainingRun&) = delete;
  TrainingRun& operator=(const TrainingRun&) = delete;

  // Probes training and each validation set; see memory_plan.h.
  void probe_memory();
  // The result refers to the live tensors. Throws Diverged if a weight is not finite.
  [[nodiscard]] TensorFileContent checkpoint();
  // Nothing if the run has no last step.
  [[nodiscard]] std::optional<RemainingWork> work_to_go() const;

  const TrainOptions& options;
  Ranks& ranks;
  bool began_from_other_run;  // This invocation began with the weights of train_from.
  std::unique_ptr<ops::ReferenceOpsScope> reference_ops;
  PreparedData data;
  RunState state;
  ModelDescription description;
  std::deque<ValidationSet> validation_sets;    // The first chooses the best checkpoint.
  std::unique_ptr<const TokenAligner> aligner;  // Only with learn_alignments.
  MemoryPlan memory;
  Learner learner;
  Validator validator;
  Checkpointer checkpointer;
};

// Why the run is complete, whatever time it is given: "train_steps", "train_epochs" or
// "early_stopping"; or empty.
std::string_view reason_for_completion(const RunOptions& run, const RunState& state);

// Trains until the run is complete or told to stop, and returns the signal that stopped it, or 0.
// Only rank 0 has a folder. `invocation` started with the command, and is for max_time.
int run_training_loop(TrainingRun& training, const RunFolder* folder, const Stopwatch& invocation);

// Times a few steps, and forecasts the rest of the run as one JSON object on stdout and a table in
// the log. The run has probed its memory, and took `start_seconds` to get that far.
void dry_run(TrainingRun& training, const RunFolder* folder, double start_seconds);

// Takes steps for about so many seconds, which changes the weights, and saves nothing. The run is
// dry and has probed its memory. All ranks call it, and get rank 0's result.
RunTiming time_run(TrainingRun& training, const RunFolder* folder, double seconds);

// The dry run for a model of which there is only the outline. It plans the memory, and opens no
// corpus.
void plan_from_outline(const TrainOptions& options, const Path& outline, const MemoryBudget& budget,
                       const Device& device);

}  // namespace onmt
