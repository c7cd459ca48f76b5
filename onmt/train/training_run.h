#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "onmt/ops/dispatch.h"
#include "onmt/train/learner.h"
#include "onmt/train/report/remaining_work.h"
#include "onmt/train/resume/checkpointer.h"
#include "onmt/train/validation/validator.h"

// Builds the parts of a run and connects them. The training loop and the dry run drive the result.
namespace onmt {

// Every rank has one, which only its training thread uses. It changes no file. Later members refer
// to earlier ones.
struct TrainingRun {
  // Throws UsageError if the data or the memory will not do. The references outlive this object.
  TrainingRun(const TrainOptions& train_options, RunStart start, const MemoryBudget& budget,
              const Device& device, Ranks& all_ranks);
  TrainingRun(const TrainingRun&) = delete;
  TrainingRun& operator=(const TrainingRun&) = delete;

  // Probes training and each validation set; see memory_probe.h.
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
  std::deque<ValidationSet> validation_sets;  // The first chooses the best checkpoint.
  MemoryPlan memory;
  Learner learner;
  Validator validator;
  Checkpointer checkpointer;
};

}  // namespace onmt
