#include "onmt/metrics/translation_counts.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "data/base/text.h"
#include "data/base/unicode.h"
#include "onmt/metrics/metric.h"

namespace onmt {
namespace {

// The tokens of a line, such that an n-gram is a substring.
class TokenLine {
 public:
  TokenLine(std::string_view text, BleuTokenizer tokenizer) : text_(bleu_tokens(text, tokenizer)) {
    for_each_token(text_, [&](std::string_view token) {
      starts_.push_back(static_cast<std::size_t>(token.data() - text_.data()));
    });
    starts_.push_back(text_.size() + 1);
  }

  template <class Visit>
  void for_each_ngram(std::size_t length, const Visit& visit) const {
    for (std::size_t first = 0; first + length < starts_.size(); ++first) {
      const std::size_t start = starts_[first];
      visit(std::string_view(text_).substr(start, starts_[first + length] - 1 - start));
    }
  }

 private:
  std::string text_;
  std::vector<std::size_t> starts_;  // The last is where another token would start.
};

NgramCounts count_ngrams(const TokenLine& hypothesis, const TokenLine& reference,
                         std::size_t length) {
  NgramCounts counts;
  absl::flat_hash_map<std::string_view, std::int64_t> unmatched;
  reference.for_each_ngram(length, [&](std::string_view ngram) {
    ++counts.reference;
    ++unmatched[ngram];
  });
  hypothesis.for_each_ngram(length, [&](std::string_view ngram) {
    ++counts.hypothesis;
    const auto found = unmatched.find(ngram);
    if (found != unmatched.end() && found->second-- > 0) ++counts.matches;
  });
  return counts;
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

NgramCounts& NgramCounts::operator+=(const NgramCounts& other) {
  hypothesis += other.hypothesis;
  reference += other.reference;
  matches += other.matches;
  return *this;
}

void TranslationCounts::add(std::string_view hypothesis, std::string_view reference,
                            BleuTokenizer tokenizer) {
  ++lines;
  const TokenLine hypothesis_tokens(hypothesis, tokenizer);
  const TokenLine reference_tokens(reference, tokenizer);
  for (std::size_t order = 0; order < tokens.size(); ++order)
    tokens[order] += count_ngrams(hypothesis_tokens, reference_tokens, order + 1);

  const TokenLine hypothesis_characters(hypothesis, BleuTokenizer::character);
  const TokenLine reference_characters(reference, BleuTokenizer::character);
  for (std::size_t order = 0; order < characters.size(); ++order) {
    const NgramCounts counts = count_ngrams(hypothesis_characters, reference_characters, order + 1);
    // chrF does not hold n-grams against a translation if the reference is too short to have any.
    if (counts.reference > 0) characters[order] += counts;
  }

  reference_han_and_kana += count_han_and_kana(reference);
  reference_word_gaps += std::ranges::count(bleu_tokens(reference, BleuTokenizer::none), ' ');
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
  constexpr double kBetaSquared = 4;
  if (characters[0].matches == 0) return 0;
  double precision = 0;
  double recall = 0;
  int orders = 0;
  for (const NgramCounts& counts : characters) {
    if (counts.hypothesis == 0) break;
    precision += ratio(counts.matches, counts.hypothesis);
    recall += ratio(counts.matches, counts.reference);
    ++orders;
  }
  precision /= orders;
  recall /= orders;
  return 100 * (1 + kBetaSquared) * precision * recall / ((kBetaSquared * precision) + recall);
}

bool TranslationCounts::lacks_spaces() const {
  // Text that is cut into words has about two characters between spaces.
  constexpr std::int64_t kMaxCharactersPerWord = 4;
  return 2 * reference_han_and_kana > characters[0].reference &&
         reference_han_and_kana > kMaxCharactersPerWord * reference_word_gaps;
}

}  // namespace onmt
