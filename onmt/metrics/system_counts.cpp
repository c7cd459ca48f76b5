#include "onmt/metrics/system_counts.h"

#include <algorithm>
#include <string>
#include <vector>

#include "data/base/text.h"
#include "onmt/metrics/edit_rate.h"

namespace onmt {
namespace {

void count_chrf_plus_plus(const CutLine& hypothesis, std::span<const CutLine> references,
                          SystemCounts& counts) {
  const TokenLine words(chrf_words(hypothesis.words));
  std::vector<decltype(counts.characters_and_words)> by_reference;
  for (const CutLine& reference : references) {
    auto& orders = by_reference.emplace_back();
    const CharacterCounts characters = hypothesis.characters.match(reference.characters);
    std::ranges::copy(characters, orders.begin());
    const TokenLine reference_words(chrf_words(reference.words));
    for (std::size_t length = 1; characters.size() + length <= orders.size(); ++length) {
      orders[characters.size() + length - 1] =
          match_ngrams(words.sorted_ngrams(length), reference_words.sorted_ngrams(length));
    }
  }
  add_best_for_chrf(by_reference, counts.characters_and_words);
}

void count_ter(const CutLine& hypothesis, std::span<const CutLine> references,
               SystemCounts& counts) {
  const std::string words = metric_lower_case(hypothesis.words);
  std::size_t reference_words = 0;
  counts.edits = INT64_MAX;
  for (const CutLine& reference : references) {
    counts.edits = std::min(counts.edits, count_edits(words, metric_lower_case(reference.words)));
    reference_words += count_tokens(reference.words);
  }
  counts.mean_reference_words =
      static_cast<double>(reference_words) / static_cast<double>(references.size());
}

}  // namespace

SystemCounts SystemCounts::of_line(const CutLine& hypothesis, std::span<const CutLine> references,
                                   bool counts_edits) {
  SystemCounts counts;
  counts.basic.add(hypothesis, references);
  count_chrf_plus_plus(hypothesis, references, counts);
  if (counts_edits) count_ter(hypothesis, references, counts);
  return counts;
}

SystemCounts& SystemCounts::operator+=(const SystemCounts& other) {
  basic += other.basic;
  for (std::size_t order = 0; order < characters_and_words.size(); ++order)
    characters_and_words[order] += other.characters_and_words[order];
  edits += other.edits;
  mean_reference_words += other.mean_reference_words;
  return *this;
}

double SystemCounts::ter() const {
  if (mean_reference_words == 0) return edits > 0 ? 100 : 0;
  return 100 * (static_cast<double>(edits) / mean_reference_words);
}

}  // namespace onmt
