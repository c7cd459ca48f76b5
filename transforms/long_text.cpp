#include "transforms/long_text.h"

#include <unicode/brkiter.h>
#include <unicode/uchar.h>
#include <unicode/utext.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "data/base/errors.h"
#include "data/base/text.h"
#include "data/base/unicode.h"

namespace onmt {
namespace {

using Iterator = std::unique_ptr<icu::BreakIterator>;
using MakeIterator = icu::BreakIterator* (*)(const icu::Locale&, UErrorCode&);

void require_success(UErrorCode status) {
  if (U_FAILURE(status) != 0)
    throw RunError(std::string("ICU could not split a line: ") + u_errorName(status));
}

// With ss=standard, ICU knows that "Mr." ends no sentence in English, and likewise in six other
// languages.
Iterator make_iterator(MakeIterator make, const std::string& language) {
  UErrorCode status = U_ZERO_ERROR;
  Iterator iterator(make(icu::Locale((language + "@ss=standard").c_str()), status));
  require_success(status);
  return iterator;
}

// The byte offset at which each of the iterator's sentences, words or characters ends.
std::vector<std::size_t> boundaries(std::string_view text, icu::BreakIterator& iterator) {
  UErrorCode status = U_ZERO_ERROR;
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size follows.
  UText* opened = utext_openUTF8(nullptr, text.data(), std::ssize(text), &status);
  const icu::LocalUTextPointer view(opened);
  iterator.setText(view.getAlias(), status);
  require_success(status);
  std::vector<std::size_t> ends;
  for (std::int32_t end = iterator.next(); end != icu::BreakIterator::DONE; end = iterator.next())
    ends.push_back(static_cast<std::size_t>(end));
  return ends;
}

// Whether the text ends as "am 3." does. A year has more digits, and often ends a sentence.
bool ends_in_ordinal(std::string_view text) {
  const std::string_view word = text.substr(text.rfind(' ') + 1);
  return word.size() <= 3 && word.ends_with('.') &&
         parse_number<unsigned>(word.substr(0, word.size() - 1));
}

// Whether the text ends in an initial, as "George W." does, in a part of "z. B." or "d. h.", or in
// one of the common abbreviations that ICU's lists lack. `next` is the text after it.
bool ends_in_abbreviation(std::string_view text, std::string_view next) {
  static const Tokens kCommon = split_tokens(
      "Adm Capt Col Dr Dra Fr Gen Gov Hr Lt Mme Mt Nr Prof Rep Rev Sen Sgt Sr Sra St bzw ca vgl "
      "vs");
  if (!text.ends_with('.')) return false;
  text.remove_suffix(1);
  std::string_view word = text.substr(text.find_last_of(" .(\"") + 1);
  if (std::ranges::count(kCommon, word) > 0) return true;
  if (count_characters(word) != 1 || next.empty()) return false;
  text.remove_suffix(word.size());
  take_character(next);
  const UChar32 letter = take_character(word).code;
  return u_isupper(letter) != 0 ||
         (u_islower(letter) != 0 && (trim_spaces(text).ends_with('.') || next.starts_with('.')));
}

bool is_inside_character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
}

}  // namespace

std::string_view fitting_start(std::string_view text, std::size_t max_bytes, const Fits& fits) {
  std::size_t size = std::min(text.size(), max_bytes);
  while (size < text.size() && is_inside_character(text[size])) --size;
  const auto start = [&](std::size_t end) { return trim_spaces(text.substr(0, end)); };
  const auto last_fitting = [&](const std::vector<std::size_t>& ends) {
    // Doubling first keeps the cost of a try near the size of the answer.
    const auto is_fitting = [&](std::size_t end) { return fits(start(end)); };
    std::size_t most = 16;
    while (most < ends.size() && is_fitting(ends[most - 1])) most *= 2;
    const auto tried = std::span(ends).first(std::min(most, ends.size()));
    const auto too_far = std::ranges::partition_point(tried, is_fitting);
    return too_far == tried.begin() ? 0 : *std::prev(too_far);
  };
  for (const MakeIterator make :
       {&icu::BreakIterator::createLineInstance, &icu::BreakIterator::createCharacterInstance}) {
    std::vector<std::size_t> ends = boundaries(text.substr(0, size), *make_iterator(make, "en"));
    // The last offset is only where the text was cut off, so it is no true boundary.
    if (size < text.size() && !ends.empty()) ends.pop_back();
    if (const std::size_t end = last_fitting(ends)) return start(end);
  }
  std::vector<std::size_t> ends;
  for (std::size_t end = 1; end <= size; ++end) {
    if (end == text.size() || !is_inside_character(text[end])) ends.push_back(end);
  }
  const std::size_t end = last_fitting(ends);
  return end > 0 ? start(end) : take_character(text).bytes;
}

struct SentenceSplitter::Rules {
  Iterator iterator;
  bool ends_ordinals_with_period;
  Iterator word_iterator = nullptr;
};

SentenceSplitter::SentenceSplitter(std::string language, bool is_tokenized)
    : language_(std::move(language)), is_tokenized_(is_tokenized) {}
SentenceSplitter::~SentenceSplitter() = default;

SentenceSplitter::Rules& SentenceSplitter::rules() {
  if (!rules_) {
    const std::string code =
        language_.empty() ? "en" : icu::Locale::createCanonical(language_.c_str()).getLanguage();
    const Tokens with_ordinals =
        split_tokens("bs cs da de et fi fo hr hu is lb lv nb nn no pl sk sl sr tr");
    rules_ = std::make_unique<Rules>(
        Rules{make_iterator(&icu::BreakIterator::createSentenceInstance, code),
              std::ranges::count(with_ordinals, code) > 0});
  }
  return *rules_;
}

std::vector<std::string_view> SentenceSplitter::words(std::string_view text) {
  Iterator& iterator = rules().word_iterator;
  if (!iterator) iterator = make_iterator(&icu::BreakIterator::createWordInstance, "en");
  std::vector<std::string_view> found;
  std::size_t begin = 0;
  for (const std::size_t end : boundaries(text, *iterator)) {
    const std::string_view word = trim_spaces(text.substr(begin, end - begin));
    std::string_view rest = word;
    if (!word.empty() && (take_character(rest).kind() != CharacterKind::separator || !rest.empty()))
      found.push_back(word);
    begin = end;
  }
  return found;
}

std::vector<std::string_view> SentenceSplitter::sentences(std::string_view text) {
  std::vector<std::string_view> found;
  std::size_t begin = 0;
  for (const std::size_t end : boundaries(text, *rules().iterator)) {
    const std::string_view sentence = trim_spaces(text.substr(begin, end - begin));
    if (end < text.size() && ((is_tokenized_ && text[end - 1] != ' ') ||
                              ends_in_abbreviation(sentence, text.substr(end)) ||
                              (rules_->ends_ordinals_with_period && ends_in_ordinal(sentence))))
      continue;
    if (!sentence.empty()) found.push_back(sentence);
    begin = end;
  }
  return found;
}

std::vector<std::string_view> SentenceSplitter::fitting_sentences(std::string_view text,
                                                                  std::size_t max_bytes,
                                                                  const Fits& fits) {
  std::vector<std::string_view> parts;
  for (std::string_view rest : sentences(text)) {
    while (!rest.empty()) {
      parts.push_back(
          rest.size() <= max_bytes && fits(rest) ? rest : fitting_start(rest, max_bytes, fits));
      rest = trim_spaces(rest.substr(parts.back().size()));
    }
  }
  return parts;
}

void append_sentence(std::string& text, std::string_view sentence) {
  if (!text.empty() && !sentence.empty()) {
    std::size_t last = text.size() - 1;
    while (is_inside_character(text[last])) --last;
    std::string_view end = std::string_view(text).substr(last);
    const Character character = take_character(end);
    const int width = u_getIntPropertyValue(character.code, UCHAR_EAST_ASIAN_WIDTH);
    const bool is_unspaced = (width == U_EA_WIDE || width == U_EA_FULLWIDTH) &&
                             character.script() != USCRIPT_HANGUL &&
                             u_hasBinaryProperty(character.code, UCHAR_EXTENDED_PICTOGRAPHIC) == 0;
    if (!is_unspaced) text += ' ';
  }
  text += sentence;
}

}  // namespace onmt
