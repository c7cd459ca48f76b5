#pragma once

#include <vector>

#include "data/file.h"

namespace onmt {

struct Recipe;

// For onmt-model average, and for release, which is the average of one model.
struct AverageOptions {
  std::vector<Path> models;
  Path output;
};

// Throws UsageError.
AverageOptions average_options(const Recipe& recipe);

}  // namespace onmt
