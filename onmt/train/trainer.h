#pragma once

#include <string_view>

#include "onmt/log/units.h"
#include "onmt/train/report/reporter.h"
#include "onmt/train/resume/run_folder.h"
#include "onmt/train/training_run.h"

// The training loop: step, report, save, validate, and decide when to stop.
namespace onmt {

// Every rank runs one on its training thread.
class Trainer {
 public:
  // `invocation` started with the command, for max_time. Only rank 0 has a folder. All outlive
  // this object.
  Trainer(TrainingRun& training, const RunFolder* folder, const Stopwatch& invocation);

  // Returns the signal that stopped the run, or 0.
  int run();

 private:
  // Why no further step should start; empty if one should. The ranks agree on it.
  [[nodiscard]] std::string_view reason_to_stop();
  [[nodiscard]] bool is_time_for(std::int64_t interval) const;
  // Takes steps until the run stops, and returns the reason.
  std::string_view train();
  // Takes one step with all that is due after it. Returns the reason to stop, if there is one.
  std::string_view advance();
  void count_result(StepResult result);
  [[noreturn]] void give_up(std::string_view finding);
  // Saves if the weights are sound, and reports. It throws nothing, which would hide the failure.
  void end_after_failure(bool is_sound);
  void add_translation_scores(const ValidationSet& set, ValidationScore& score);
  // Validates on all sets, and returns the first set's score. If that is not finite, nothing is
  // reported.
  ValidationScore score_and_report();
  // The score of train_from's weights counts neither for the best checkpoint nor for early
  // stopping, since this run has no checkpoint of them.
  void report_starting_score();
  void validate();
  void accept_validation(const ValidationScore& score);

  TrainingRun& training_;
  const TrainOptions& options_;
  Learner& learner_;
  Ranks& ranks_;
  RunState& state_;
  const Stopwatch& invocation_;
  Saver saver_;
  Reporter reporter_;
  Stopwatch since_start_;
  double elapsed_before_;
  int not_finite_in_a_row_ = 0;
  int empty_in_a_row_ = 0;
};

// Why the run is complete, whatever time it is given: "train_steps", "train_epochs" or
// "early_stopping"; or empty.
std::string_view reason_for_completion(const RunOptions& run, const RunState& state);

}  // namespace onmt
