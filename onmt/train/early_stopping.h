#pragma once

#include <cstdint>
#include <limits>

#include "onmt/log/metrics_file.h"
#include "onmt/recipe/train_options.h"

namespace onmt {

// OpenNMT-py's rule. A validation that beats the best on all criteria resets both counts; one that
// is worse on all adds to the first, and any other to the second. Either can end the run.
struct Patience {
  double best_xent = std::numeric_limits<float>::max();
  double best_acc = -1;
  std::int64_t worse = 0;
  std::int64_t stalled = 0;

  void add(const ValidationScore& score, const EarlyStoppingOptions& options);
  [[nodiscard]] bool has_run_out(const EarlyStoppingOptions& options) const;
};

}  // namespace onmt
