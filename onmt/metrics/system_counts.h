#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "onmt/metrics/translation_counts.h"

// What onmt-model score counts of one system's translations: TranslationCounts, chrF++ and TER.
namespace onmt {

// The counts of a corpus are the sum of those of its lines.
struct SystemCounts {
  TranslationCounts basic;
  // For chrF++: six lengths of characters, then two of words. Its best reference may not be chrF's.
  std::array<NgramCounts, 8> characters_and_words{};
  std::int64_t edits = 0;           // For TER, against the reference that needs the fewest.
  double mean_reference_words = 0;  // For TER.

  // Counts one line, which has at least one reference.
  static SystemCounts of_line(const CutLine& hypothesis, std::span<const CutLine> references,
                              bool counts_edits);
  SystemCounts& operator+=(const SystemCounts& other);

  // In percent, with sacreBLEU 2.6's defaults. TER ignores case, and can be above 100.
  [[nodiscard]] double bleu() const { return basic.bleu(); }
  [[nodiscard]] double chrf() const { return basic.chrf(); }
  [[nodiscard]] double chrf_plus_plus() const { return chrf_of(characters_and_words); }
  [[nodiscard]] double ter() const;
};

}  // namespace onmt
