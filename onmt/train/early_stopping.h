#pragma once

#include <cstdint>
#include <optional>

#include "onmt/log/metrics_file.h"
#include "onmt/train/validation_options.h"

namespace onmt {

// As it is reported; nothing if it was not measured.
std::optional<double> value_of(const ValidationScore& score, Metric metric);

// Whether the left is strictly better. Both have the metric.
bool is_better(const ValidationScore& left, const ValidationScore& right, Metric metric);

// OpenNMT-py's rule. A validation that beats the best on all criteria resets both counts; one that
// is worse on all adds to the first, and any other to the second. Either can end the run.
struct Patience {
  std::optional<ValidationScore> best;
  std::int64_t worse = 0;
  std::int64_t stalled = 0;

  // Starts anew if the best lacks a criterion. Logs the outcome if the run can stop early.
  void add(const ValidationScore& score, const EarlyStoppingOptions& options);
  [[nodiscard]] bool has_run_out(const EarlyStoppingOptions& options) const;
};

}  // namespace onmt
