#pragma once

#include <span>
#include <string>
#include <vector>

#include "onmt/metrics/score_files.h"
#include "onmt/metrics/system_counts.h"

// Turns counts into what onmt-model score prints. docs/translation.md explains the keys.
namespace onmt {

struct CountedSystem {
  std::string name;
  SystemCounts total;
  std::vector<SystemCounts> resampled;  // Empty unless the options ask for it.
};

// One line of JSON for each system. It logs a warning for figures that would mislead.
std::string report_scores(std::span<const CountedSystem> systems, const ScoreOptions& options);

}  // namespace onmt
