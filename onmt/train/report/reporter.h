#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "onmt/log/event_file.h"
#include "onmt/log/metrics_file.h"
#include "onmt/log/progress_bar.h"
#include "onmt/train/options/train_options.h"
#include "onmt/train/resume/run_state.h"
#include "onmt/train/validation/validator.h"

// Tells how training goes: log lines, the metrics file, the charts and the progress bar.
namespace onmt {

// The validation of one set.
struct SetResult {
  std::string corpus;
  PassTotals totals;
  ValidationScore score;
};

// The training loop of each rank owns one, and calls it from the training thread.
class Reporter {
 public:
  // With `writes_files`, as on rank 0, it cuts the metrics file back to state.step. The options,
  // the run's live state and the budget outlive this object.
  Reporter(const TrainOptions& options, const RunState& state, const MemoryBudget& budget,
           bool writes_files, bool began_from_other_run);

  // The validation that the metrics file holds for the step at which this invocation started.
  [[nodiscard]] std::optional<ValidationScore> kept_validation() const {
    return metrics_ ? metrics_->kept_validation() : std::nullopt;
  }

  void add_step(std::int64_t step, std::optional<std::int64_t> last_step,
                const StepOutcome& outcome, std::optional<double> seconds_to_max_time);
  // Reports the steps since the last report, if there are any.
  void report_training(const RunState& state);
  void report_validation(std::int64_t step, std::span<const SetResult> results);
  // Logs what went wrong in translating a validation set, if anything did.
  void report_translation(const TranslatedValidation& translated);
  void report_end(const RunState& state, std::string_view reason);

 private:
  struct Interval {
    PassTotals totals;  // Of the steps that were not skipped.
    std::int64_t updates = 0;
    std::size_t batches = 0;
    double gradient_norms = 0;
    double next_rate = 0;
    double loss_scale = 1;
    double seconds = 0;
    double data_wait_seconds = 0;
  };

  // Failing to write TensorBoard's events or the SVG of the curves is a warning, never the end of
  // the run.
  void add_scalars(std::int64_t step,
                   std::initializer_list<std::pair<std::string_view, double>> scalars);
  void draw_curves();

  const TrainOptions& options_;
  const RunState& state_;
  const MemoryBudget& budget_;
  std::int64_t first_step_;
  std::optional<MetricsFile> metrics_;  // Only if it writes files.
  std::optional<Curves> curves_;
  std::optional<EventFile> events_;  // For TensorBoard.
  // A validation is reported before it is judged, so it is drawn after the next step or at the end,
  // when the state tells whether it is the best.
  bool has_undrawn_validation_ = false;
  bool has_warned_of_spaces_ = false;
  ProgressBar progress_;
  std::string outlook_;  // The epoch and the time left, as step lines end.
  Interval interval_;
  PassTotals since_start_;
};

}  // namespace onmt
