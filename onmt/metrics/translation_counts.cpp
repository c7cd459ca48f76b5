#include "onmt/metrics/translation_counts.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>
#include <vector>

#include "data/base/unicode.h"

namespace onmt {
namespace {

// Has each n-gram as often as the reference with the most of it.
std::vector<std::string_view> ngrams_of_any(std::span<const CutLine> references,
                                            std::size_t length) {
  std::vector<std::string_view> all = references[0].tokens.sorted_ngrams(length);
  for (const CutLine& reference : references.subspan(1)) {
    std::vector<std::string_view> joined;
    std::ranges::set_union(all, reference.tokens.sorted_ngrams(length), std::back_inserter(joined));
    all = std::move(joined);
  }
  return all;
}

std::int64_t nearest_length(std::span<const CutLine> references, std::int64_t length) {
  const auto distance = [&](const CutLine& reference) {
    return std::pair(std::abs(reference.tokens.size() - length), reference.tokens.size());
  };
  return std::ranges::min_element(references, {}, distance)->tokens.size();
}

std::int64_t count_han_and_kana(std::string_view text) {
  std::int64_t count = 0;
  while (!text.empty()) {
    const UScriptCode script = take_character(text).script();
    if (script == USCRIPT_HAN || script == USCRIPT_HIRAGANA || script == USCRIPT_KATAKANA) ++count;
  }
  return count;
}

double ratio(std::int64_t part, std::int64_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace

CutLine::CutLine(std::string_view line, BleuTokenizer tokenizer)
    : words(bleu_tokens(line, BleuTokenizer::none)),
      tokens(bleu_tokens(line, tokenizer)),
      characters(line) {}

double chrf_of(std::span<const NgramCounts> orders, double scale) {
  constexpr double kBetaSquared = 4;
  double precision = 0;
  double recall = 0;
  int counted = 0;
  for (const NgramCounts& counts : orders) {
    if (counts.hypothesis == 0 || counts.reference == 0) continue;
    precision += ratio(counts.matches, counts.hypothesis);
    recall += ratio(counts.matches, counts.reference);
    ++counted;
  }
  if (precision == 0) return 0;
  precision /= counted;
  recall /= counted;
  return scale * (1 + kBetaSquared) * precision * recall / ((kBetaSquared * precision) + recall);
}

void TranslationCounts::add(const CutLine& hypothesis, std::span<const CutLine> references) {
  ++lines;
  const std::int64_t length = nearest_length(references, hypothesis.tokens.size());
  for (std::size_t order = 0; order < tokens.size(); ++order) {
    NgramCounts counts = match_ngrams(hypothesis.tokens.sorted_ngrams(order + 1),
                                      ngrams_of_any(references, order + 1));
    counts.reference = std::max<std::int64_t>(length - static_cast<std::int64_t>(order), 0);
    tokens[order] += counts;
  }

  std::vector<CharacterCounts> by_reference;
  by_reference.reserve(references.size());
  for (const CutLine& reference : references)
    by_reference.push_back(hypothesis.characters.match(reference.characters));
  const CutLine& best = references[add_best_for_chrf(by_reference, characters)];
  reference_han_and_kana += count_han_and_kana(best.words);
  reference_word_gaps += std::ranges::count(best.words, ' ');
}

void TranslationCounts::add(std::string_view hypothesis, std::string_view reference,
                            BleuTokenizer tokenizer) {
  const CutLine only(reference, tokenizer);
  add(CutLine(hypothesis, tokenizer), {&only, 1});
}

TranslationCounts& TranslationCounts::operator+=(const TranslationCounts& other) {
  lines += other.lines;
  for (std::size_t order = 0; order < tokens.size(); ++order) tokens[order] += other.tokens[order];
  for (std::size_t order = 0; order < characters.size(); ++order)
    characters[order] += other.characters[order];
  reference_han_and_kana += other.reference_han_and_kana;
  reference_word_gaps += other.reference_word_gaps;
  return *this;
}

std::array<double, 4> TranslationCounts::precisions() const {
  std::array<double, 4> percents{};
  if (tokens[0].matches == 0) return percents;
  std::int64_t smoothing = 1;
  for (std::size_t order = 0; order < tokens.size() && tokens[order].hypothesis > 0; ++order) {
    const NgramCounts& counts = tokens[order];
    if (counts.matches > 0) {
      percents[order] = ratio(100 * counts.matches, counts.hypothesis);
    } else {
      smoothing *= 2;
      percents[order] = ratio(100, smoothing * counts.hypothesis);
    }
  }
  return percents;
}

double TranslationCounts::brevity_penalty() const {
  const NgramCounts& lengths = tokens[0];
  if (lengths.hypothesis >= lengths.reference) return 1;
  if (lengths.hypothesis == 0) return 0;
  return std::exp(1 - ratio(lengths.reference, lengths.hypothesis));
}

double TranslationCounts::bleu() const {
  double product = 1;
  for (const double percent : precisions()) product *= percent;
  return brevity_penalty() * std::pow(product, 1 / static_cast<double>(tokens.size()));
}

double TranslationCounts::chrf() const {
  return chrf_of(characters);
}

bool TranslationCounts::lacks_spaces() const {
  // Text that is cut into words has about two characters between spaces.
  constexpr std::int64_t kMaxCharactersPerWord = 4;
  return 2 * reference_han_and_kana > characters[0].reference &&
         reference_han_and_kana > kMaxCharactersPerWord * reference_word_gaps;
}

}  // namespace onmt
