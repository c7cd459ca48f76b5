#pragma once

#include <optional>

#include "data/base/file.h"
#include "data/input/line_reader.h"
#include "onmt/metrics/metric.h"

// onmt-model score, which compares a file of translations with a file of references.
namespace onmt {

struct ScoreOptions {
  std::optional<Path> hypotheses;  // Unset is standard input.
  Path references;
  BleuTokenizer tokenizer = BleuTokenizer::v13a;
  bool lowercase = false;  // For both metrics.
  TextFormat format;       // For both files. No line is skipped: OnInvalid::skip acts as replace.
};

// Prints BLEU and chrF as one line of JSON, holding only a line of each file at a time. Throws
// UsageError if a file is missing or has no lines, or if they differ in their number of lines.
void score_files(const ScoreOptions& options);

}  // namespace onmt
