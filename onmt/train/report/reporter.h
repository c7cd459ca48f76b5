#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "onmt/log/metrics_file.h"
#include "onmt/log/progress_bar.h"
#include "onmt/train/report/charts.h"
#include "onmt/train/learner.h"

namespace onmt {

struct SetResult {
  std::string corpus;
  PassTotals totals;
  ValidationScore score;
};

// Tells how training goes: log lines, the metrics file, the charts and the progress bar.
class Reporter {
 public:
  // Cuts the metrics file back to the step that this invocation starts after; only rank 0 has one.
  // The references outlive this object.
  Reporter(const TrainOptions& options, Learner& learner);

  [[nodiscard]] std::optional<ValidationScore> kept_validation() const {
    return metrics_ ? metrics_->kept_validation() : std::nullopt;
  }

  void add_step(std::int64_t step, std::optional<std::int64_t> last_step,
                const StepOutcome& outcome, std::optional<double> seconds_to_max_time);
  // Reports the steps since the last report, if there are any.
  void report_training(const RunState& state);
  void report_validation(std::int64_t step, std::span<const SetResult> results);
  // What went wrong in translating the validation set.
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

  const TrainOptions& options_;
  const Learner& learner_;
  std::int64_t first_step_;
  std::optional<MetricsFile> metrics_;
  std::optional<Charts> charts_;
  bool has_warned_of_spaces_ = false;
  ProgressBar progress_;
  Interval interval_;
  PassTotals since_start_;
};

}  // namespace onmt
