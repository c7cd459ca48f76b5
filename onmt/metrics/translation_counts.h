#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "onmt/metrics/metric.h"
#include "onmt/metrics/ngrams.h"

// Computes corpus BLEU and chrF, as sacreBLEU does.
namespace onmt {

// A translation or a reference, cut up once for all comparisons.
struct CutLine {
  // The line is detokenized UTF-8. The tokenizer has no bearing on chrF.
  CutLine(std::string_view line, BleuTokenizer tokenizer);

  std::string words;  // With one space between them.
  TokenLine tokens;
  CharacterNgrams characters;
};

// The F-score with beta 2 of the mean precision and the mean recall, from 0 to `scale`. The means
// are over the lengths of n-gram that both sides have.
double chrf_of(std::span<const NgramCounts> orders, double scale = 100);

// Given one line's counts against each of its references, returns the index of the first with the
// highest chrF, which alone counts, and adds that one to `sum`.
template <std::size_t kOrders>
std::size_t add_best_for_chrf(const std::vector<std::array<NgramCounts, kOrders>>& by_reference,
                              std::array<NgramCounts, kOrders>& sum) {
  std::size_t best = 0;
  // Scaled last, as in sacreBLEU, so that rounding decides a tie in the same way.
  const auto score = [&](std::size_t index) { return 100 * chrf_of(by_reference[index], 1); };
  for (std::size_t index = 1; index < by_reference.size(); ++index) {
    if (score(index) > score(best)) best = index;
  }
  for (std::size_t order = 0; order < kOrders; ++order) {
    // chrF does not hold n-grams against a translation if the reference is too short to have any.
    if (by_reference[best][order].reference > 0) sum[order] += by_reference[best][order];
  }
  return best;
}

// All that corpus BLEU and chrF need to know of translations. The counts of a corpus are the sum of
// those of its parts.
struct TranslationCounts {
  std::int64_t lines = 0;
  std::array<NgramCounts, 4> tokens{};  // For BLEU, from unigrams up.
  CharacterCounts characters{};         // For chrF.
  std::int64_t reference_han_and_kana = 0;
  std::int64_t reference_word_gaps = 0;

  // There is at least one reference. BLEU matches an n-gram as often as any one reference has it,
  // and takes the length of the reference that is nearest in length, or the shorter of two.
  void add(const CutLine& hypothesis, std::span<const CutLine> references);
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
