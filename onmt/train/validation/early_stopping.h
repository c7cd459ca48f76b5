#pragma once

#include <cstdint>
#include <optional>

#include "onmt/log/metrics_file.h"
#include "onmt/train/validation/validation_options.h"

// Compares validation scores, and decides when a run has stopped improving.
namespace onmt {

// The metric's value as the log shows it, or nothing if it was not measured.
std::optional<double> value_of(const ValidationScore& score, Metric metric);

// Whether the left is strictly better. Both have the metric.
bool is_better(const ValidationScore& left, const ValidationScore& right, Metric metric);

// OpenNMT-py's rule. A validation that beats the best on all criteria resets both counts; one that
// is worse on all adds to the first, and any other to the second. Either can end the run.
struct Patience {
  std::optional<ValidationScore> best;
  std::int64_t worse = 0;
  std::int64_t stalled = 0;

  // Counts a validation, and logs the outcome if the run can stop early. If `best` was not measured
  // by all criteria, counting starts anew.
  void add(const ValidationScore& score, const EarlyStoppingOptions& options);
  [[nodiscard]] bool has_run_out(const EarlyStoppingOptions& options) const;
};

}  // namespace onmt
