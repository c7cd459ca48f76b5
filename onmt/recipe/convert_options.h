#pragma once

#include <vector>

#include "data/file.h"
#include "onmt/metrics/score_files.h"

namespace onmt {

struct Recipe;

// For onmt-model average, and for release, which is the average of one model.
struct AverageOptions {
  std::vector<Path> models;
  Path output;
};

// These throw UsageError.
AverageOptions average_options(const Recipe& recipe);
Path inspected_model(const Recipe& recipe);
ScoreOptions score_options(const Recipe& recipe);

}  // namespace onmt
