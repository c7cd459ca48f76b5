#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "data/base/file.h"
#include "data/options/settings.h"
#include "onmt/metrics/metric.h"

// The options that say how a validation is scored, and when its scores end a run.
namespace onmt {

struct ValidationOptions {
  std::vector<Metric> translation_metrics;  // BLEU, chrF, both or none.
  BleuTokenizer tokenizer = BleuTokenizer::v13a;
  std::size_t beam_size = 1;
  std::optional<Path> dump_folder;
  Metric chooses_best = Metric::perplexity;  // It picks the best checkpoint.
};

struct EarlyStoppingOptions {
  std::int64_t patience = 0;  // In validations; 0 never stops.
  std::vector<Metric> criteria{Metric::perplexity, Metric::accuracy};
};

std::vector<OptionSpec> validation_score_rows();
std::vector<OptionSpec> early_stopping_rows();

// Throws UsageError if the options contradict each other.
ValidationOptions validation_options(const Settings& settings);
EarlyStoppingOptions early_stopping_options(const Settings& settings);

}  // namespace onmt
