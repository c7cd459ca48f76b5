#include "transforms/tokenizers/onmt_case.h"

#include <unicode/uchar.h>

#include <utility>

#include "data/base/unicode.h"

namespace onmt {
namespace {

bool has_only_numbers(std::string_view text) {
  while (!text.empty()) {
    if (take_character(text).kind() != CharacterKind::number) return false;
  }
  return true;
}

// A single capital may be a word in capitals, or a capitalized one.
bool may_be_in_capitals(const OnmtWord& word) {
  return word.casing == Casing::upper ||
         (word.casing == Casing::capitalized && count_characters(word.text) == 1);
}

// For each word, whether the next word after it that has a case may be in capitals.
std::vector<bool> find_capitals_ahead(const OnmtWords& words) {
  std::vector<bool> ahead(words.size());
  for (std::size_t at = words.size(); at-- > 1;)
    ahead[at - 1] = words[at].casing == Casing::none ? ahead[at] : may_be_in_capitals(words[at]);
  return ahead;
}

// A word's casing once its letter number `letters`, from 1, has turned out to be a capital.
Casing after_capital(Casing before, std::size_t letters) {
  if (before == Casing::none) return Casing::capitalized;
  const bool is_upper = before == Casing::upper || (before == Casing::capitalized && letters == 2);
  return is_upper ? Casing::upper : Casing::mixed;
}

}  // namespace

void lower_words(OnmtWords& words) {
  for (OnmtWord& word : words) {
    if (is_placeholder(word.text)) continue;
    std::string lowered;
    std::size_t letters = 0;
    for (std::string_view rest = word.text; !rest.empty();) {
      const Character character = take_character(rest);
      const bool is_letter = character.kind() == CharacterKind::letter;
      letters += is_letter ? 1 : 0;
      if (is_letter && u_isupper(character.code) != 0) {
        lowered += to_utf8(u_tolower(character.code));
        word.casing = after_capital(word.casing, letters);
        continue;
      }
      lowered += character.bytes;
      if (!is_letter || u_islower(character.code) == 0) continue;
      if (word.casing == Casing::none) word.casing = Casing::lower;
      if (word.casing == Casing::upper) word.casing = Casing::mixed;
    }
    word.text = std::move(lowered);
  }
}

std::vector<CaseMarks> case_marks(const OnmtWords& words, bool soft_regions) {
  const std::vector<bool> capitals_ahead = find_capitals_ahead(words);
  const auto extends_region = [&](std::size_t at) {
    const OnmtWord& word = words[at];
    if (!soft_regions) return word.casing == Casing::upper && word.is_later_subword;
    return may_be_in_capitals(word) || (word.casing == Casing::none && !is_placeholder(word.text) &&
                                        (capitals_ahead[at] || has_only_numbers(word.text)));
  };
  std::vector<CaseMarks> marks(words.size());
  for (std::size_t at = 0; at < words.size(); ++at) {
    if (words[at].casing == Casing::upper ||
        (soft_regions && may_be_in_capitals(words[at]) && capitals_ahead[at])) {
      marks[at].before = kUpperCaseStart;
      while (at + 1 < words.size() && extends_region(at + 1)) ++at;
      marks[at].after = kUpperCaseEnd;
    } else if (words[at].casing == Casing::capitalized) {
      marks[at].before = kCapitalMark;
    }
  }
  return marks;
}

bool CaseRestorer::take_mark(std::string_view token) {
  if (token != kCapitalMark && token != kUpperCaseStart && token != kUpperCaseEnd) return false;
  capitalizes_next_ = token == kCapitalMark;
  if (!capitalizes_next_) is_in_region_ = token == kUpperCaseStart;
  return true;
}

std::string CaseRestorer::restore(std::string_view text) {
  // A spacer that stands alone has no text, and the mark is for the piece after it.
  if (text.empty()) return "";
  const bool only_first = std::exchange(capitalizes_next_, false);
  if ((!only_first && !is_in_region_) || is_placeholder(text)) return std::string(text);
  std::string restored;
  while (!text.empty()) {
    const Character character = take_character(text);
    restored += to_utf8(u_toupper(character.code));
    if (only_first && character.kind() == CharacterKind::letter) break;
  }
  return restored.append(text);
}

}  // namespace onmt
