#pragma once

#include <string_view>

#include "onmt/log/stopwatch.h"
#include "onmt/train/learner.h"
#include "onmt/train/report/reporter.h"
#include "onmt/train/resume/saver.h"

namespace onmt {

// The training loop: step, report, save, validate.
class Trainer {
 public:
  // `invocation` started with the command, for max_time. Only rank 0 has a folder. All outlive
  // this object.
  Trainer(const TrainOptions& options, const RunFolder* folder, Learner& learner,
          const Stopwatch& invocation);

  // Returns the signal that stopped the run, or 0.
  int run();

 private:
  // Why no further step should start; empty if one should. The ranks agree on it.
  [[nodiscard]] std::string_view reason_to_stop();
  [[nodiscard]] bool is_time_for(std::int64_t interval) const;
  // Returns the reason for stopping.
  std::string_view train();
  std::string_view advance();
  void count_result(StepResult result);
  [[noreturn]] void give_up(std::string_view finding);
  // Keeps what can be kept, without hiding the failure behind another.
  void end_after_failure(bool is_sound);
  void add_translation_scores(const ValidationSet& set, ValidationScore& score);
  // Returns the first set's. A score whose loss is not finite is not reported.
  ValidationScore score_and_report();
  // It counts neither for the best checkpoint nor for early stopping: this run has no file of it.
  void report_starting_score();
  void validate();
  void accept_validation(const ValidationScore& score);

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
