#pragma once

#include <vector>

#include "data/base/file.h"
#include "data/input/line_reader.h"
#include "onmt/metrics/metric.h"

// onmt-model score, which compares files of translations with files of references.
namespace onmt {

struct ScoreOptions {
  std::vector<Path> hypotheses{Path(kStandardInputPath)};  // One for each system; not empty.
  std::vector<Path> references;                            // Not empty.
  BleuTokenizer tokenizer = BleuTokenizer::v13a;
  bool lowercase = false;  // For all metrics. TER ignores case either way.
  TextFormat format;       // For all files. No line is skipped: OnInvalid::skip acts as replace.
  bool gives_ter = false;
  bool resamples = false;  // For confidence intervals, and p-values against the first system.
};

// Prints one line of JSON for each system. It holds only a line of each file at a time, and to
// resample, each line's counts. Throws UsageError if a file is missing or has no lines, if the
// files differ in their number of lines, or if a line is too long for TER.
void score_files(const ScoreOptions& options);

}  // namespace onmt
