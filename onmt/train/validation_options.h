#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "data/base/file.h"
#include "onmt/metrics/metric.h"
#include "data/options/enum_names.h"

namespace onmt {

class Settings;

template <>
inline constexpr std::string_view kNames<Metric> = "ppl accuracy BLEU chrF";
template <>
inline constexpr std::string_view kNames<BleuTokenizer> = "13a zh char none";

struct EarlyStoppingOptions {
  std::int64_t patience = 0;  // In validations; 0 never stops.
  std::vector<Metric> criteria{Metric::perplexity, Metric::accuracy};
};

struct ValidationOptions {
  std::vector<Metric> translation_metrics;  // BLEU, chrF, both or none.
  BleuTokenizer tokenizer = BleuTokenizer::v13a;
  std::size_t beam_size = 1;
  std::optional<Path> dump_folder;
  Metric chooses_best = Metric::perplexity;
};

// These check the options against each other, and throw UsageError.
EarlyStoppingOptions early_stopping_options(const Settings& settings);
ValidationOptions validation_options(const Settings& settings);

}  // namespace onmt
