#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "onmt/metrics/metric.h"

// Computes corpus BLEU and chrF, as sacreBLEU does.
namespace onmt {

// How many n-grams of one length the translations and the references have, and how many match.
struct NgramCounts {
  std::int64_t hypothesis = 0;
  std::int64_t reference = 0;
  std::int64_t matches = 0;

  NgramCounts& operator+=(const NgramCounts& other);
  bool operator==(const NgramCounts&) const = default;
};

// All that corpus BLEU and chrF need to know of translations with one reference each. The counts of
// a corpus are the sum of those of its parts.
struct TranslationCounts {
  std::int64_t lines = 0;
  std::array<NgramCounts, 4> tokens{};      // For BLEU, from unigrams up.
  std::array<NgramCounts, 6> characters{};  // For chrF.
  std::int64_t reference_han_and_kana = 0;
  std::int64_t reference_word_gaps = 0;

  // Both texts are detokenized UTF-8. The tokenizer has no bearing on chrF.
  void add(std::string_view hypothesis, std::string_view reference, BleuTokenizer tokenizer);
  TranslationCounts& operator+=(const TranslationCounts& other);
  bool operator==(const TranslationCounts&) const = default;

  // From 0 to 100, with sacreBLEU 2.6's defaults: exponential smoothing and no effective order for
  // BLEU; beta 2 and no word n-grams for chrF. Both are 0 for no lines.
  [[nodiscard]] double bleu() const;
  [[nodiscard]] double chrf() const;

  // BLEU's factors. The precisions are smoothed, and in percent.
  [[nodiscard]] std::array<double, 4> precisions() const;
  [[nodiscard]] double brevity_penalty() const;

  // Whether the references are mostly Chinese or Japanese that is not cut into words. The
  // tokenizers 13a and none then take whole phrases for tokens.
  [[nodiscard]] bool lacks_spaces() const;
};

static_assert(std::is_trivially_copyable_v<TranslationCounts>, "ranks exchange it as bytes");

}  // namespace onmt
