#include "transforms/long_text.h"

#include <unicode/brkiter.h>
#include <unicode/uchar.h>
#include <unicode/utext.h>

#include <algorithm>
#include <memory>

#include "data/base/errors.h"
#include "data/base/text.h"
#include "data/base/unicode.h"

namespace onmt {
namespace {

using MakeIterator = icu::BreakIterator* (*)(const icu::Locale&, UErrorCode&);

// The byte offset at which each of the iterator's sentences, words or characters ends.
std::vector<std::size_t> boundaries(std::string_view text, MakeIterator make) {
  UErrorCode status = U_ZERO_ERROR;
  // This locale knows that "Mr." ends no sentence; its other rules are those of every language.
  const std::unique_ptr<icu::BreakIterator> iterator(make(icu::Locale("en@ss=standard"), status));
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size follows.
  UText* opened = utext_openUTF8(nullptr, text.data(), std::ssize(text), &status);
  const icu::LocalUTextPointer view(opened);
  if (U_SUCCESS(status) != 0) iterator->setText(view.getAlias(), status);
  if (U_FAILURE(status) != 0)
    throw RunError(std::string("ICU could not split a long line: ") + u_errorName(status));
  std::vector<std::size_t> ends;
  for (std::int32_t end = iterator->next(); end != icu::BreakIterator::DONE; end = iterator->next())
    ends.push_back(static_cast<std::size_t>(end));
  return ends;
}

bool is_inside_character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
}

}  // namespace

std::string_view fitting_start(std::string_view text, std::size_t max_bytes, const Fits& fits) {
  std::size_t size = std::min(text.size(), max_bytes);
  while (size < text.size() && is_inside_character(text[size])) --size;
  const auto start = [&](std::size_t end) { return trim_spaces(text.substr(0, end)); };
  for (const MakeIterator make :
       {&icu::BreakIterator::createLineInstance, &icu::BreakIterator::createCharacterInstance}) {
    std::vector<std::size_t> ends = boundaries(text.substr(0, size), make);
    // The last offset is only where the text was cut off, so it is no true boundary.
    if (size < text.size() && !ends.empty()) ends.pop_back();
    const auto too_far =
        std::ranges::partition_point(ends, [&](std::size_t end) { return fits(start(end)); });
    if (too_far != ends.begin()) return start(*std::prev(too_far));
  }
  return take_character(text).bytes;
}

std::vector<std::string_view> split_into_sentences(std::string_view text, std::size_t max_bytes,
                                                   const Fits& fits) {
  std::vector<std::string_view> parts;
  std::size_t begin = 0;
  for (const std::size_t end : boundaries(text, &icu::BreakIterator::createSentenceInstance)) {
    std::string_view rest = trim_spaces(text.substr(begin, end - begin));
    while (!rest.empty()) {
      parts.push_back(
          rest.size() <= max_bytes && fits(rest) ? rest : fitting_start(rest, max_bytes, fits));
      rest = trim_spaces(rest.substr(parts.back().size()));
    }
    begin = end;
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
