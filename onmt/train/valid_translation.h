#pragma once

#include <cstdint>
#include <optional>

#include "onmt/inference/engine/translator.h"
#include "onmt/metrics/translation_counts.h"
#include "onmt/preprocess/corpus.h"
#include "onmt/runtime/distributed/ranks.h"
#include "onmt/train/validation_options.h"

namespace onmt {

struct TranslatedValidation {
  TranslationCounts counts;
  std::uint64_t reached_limit = 0;  // Lines.
  std::uint64_t too_large = 0;      // Lines that count as blank for lack of memory.
};

// Translates every stored source, filtered or not, and scores it against the raw reference; the
// ranks share the lines. Logs the first few, and writes all to `options.dump_folder`. With no
// `step` it only takes a sample, for timing, and shows nothing.
TranslatedValidation translate_validation(const Corpus& corpus, Translator& translator,
                                          const ValidationOptions& options, Ranks& ranks,
                                          std::optional<std::int64_t> step);

}  // namespace onmt
