#include "onmt/documents/formats/subtitles/text_cuts.h"

#include <fmt/format.h>
#include <unicode/brkiter.h>
#include <unicode/uchar.h>
#include <unicode/utext.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>

#include "data/base/errors.h"
#include "data/base/unicode.h"
#include "onmt/documents/formats/common/inlines.h"

namespace onmt {
namespace {

// A cut after punctuation may lie this many bytes further from its place.
constexpr double kWorthOfPunctuation = 8;
constexpr std::ptrdiff_t kWordsInReach = 8;
// Thai is the first of the scripts that are written without spaces.
constexpr UChar32 kFirstUnspacedLetter = 0x0E00;

// Where a line may break, but not at the hyphens and slashes within words and addresses.
std::vector<std::size_t> find_word_starts(const std::string& text) {
  UErrorCode status = U_ZERO_ERROR;
  const std::unique_ptr<icu::BreakIterator> breaks(
      icu::BreakIterator::createLineInstance(icu::Locale::getRoot(), status));
  const icu::LocalUTextPointer bytes(
      utext_openUTF8(nullptr, text.data(), static_cast<std::int64_t>(text.size()), &status));
  if (U_FAILURE(status) != 0)
    throw RunError(fmt::format("ICU cannot find line breaks: {}", u_errorName(status)));
  breaks->setText(bytes.getAlias(), status);
  std::vector<std::size_t> starts;
  for (std::size_t at = 0; (at = static_cast<std::size_t>(breaks->next())) < text.size();) {
    std::string_view rest = std::string_view(text).substr(at);
    const UChar32 next = take_character(rest).code;
    const bool starts_word =
        text[at - 1] == ' ' || (next >= kFirstUnspacedLetter && u_isalpha(next) != 0);
    if (starts_word && u_isUWhiteSpace(next) == 0 &&
        has_visible_text(std::string_view(text).substr(0, at)))
      starts.push_back(at);
  }
  return starts;
}

bool follows_punctuation(std::string_view before) {
  before = before.substr(0, before.find_last_not_of(' ') + 1);
  return u_hasBinaryProperty(last_character(before), UCHAR_TERMINAL_PUNCTUATION) != 0;
}

}  // namespace

std::vector<std::size_t> cut_text(const std::string& text, std::span<const std::size_t> weights) {
  std::vector<std::size_t> cuts{0};
  if (weights.size() < 2) return cuts;
  const std::vector<std::size_t> starts = find_word_starts(text);
  const std::size_t count = std::min(weights.size() - 1, starts.size());
  const auto total = static_cast<double>(std::reduce(weights.begin(), weights.end()));
  double place = 0;
  auto first = starts.begin();
  for (std::size_t cut = 0; cut < count; ++cut) {
    place += static_cast<double>(text.size() * weights[cut]) / total;
    const auto cost = [&](std::size_t at) {
      return std::abs(static_cast<double>(at) - place) -
             (follows_punctuation(std::string_view(text).substr(0, at)) ? kWorthOfPunctuation : 0);
    };
    // Each later cut needs a word too.
    const auto last = starts.end() - static_cast<std::ptrdiff_t>(count - cut - 1);
    const auto nearest = std::lower_bound(first, last - 1, static_cast<std::size_t>(place));
    first = std::ranges::min_element(nearest - std::min(nearest - first, kWordsInReach),
                                     nearest + std::min(last - nearest, kWordsInReach), {}, cost);
    cuts.push_back(*first++);
  }
  return cuts;
}

}  // namespace onmt
