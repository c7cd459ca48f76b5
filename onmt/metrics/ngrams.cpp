#include "onmt/metrics/ngrams.h"

#include <algorithm>
#include <utility>

#include "data/base/text.h"
#include "data/base/unicode.h"
#include "onmt/metrics/metric.h"

namespace onmt {
namespace {

constexpr std::size_t kWindowCharacters = std::tuple_size_v<CharacterCounts>;
constexpr std::size_t kBitsPerCharacter = 21;

}  // namespace

NgramCounts& NgramCounts::operator+=(const NgramCounts& other) {
  hypothesis += other.hypothesis;
  reference += other.reference;
  matches += other.matches;
  return *this;
}

TokenLine::TokenLine(std::string tokens) : text_(std::move(tokens)) {
  for_each_token(text_, [&](std::string_view token) {
    starts_.push_back(static_cast<std::size_t>(token.data() - text_.data()));
  });
  starts_.push_back(text_.size() + 1);
}

std::vector<std::string_view> TokenLine::sorted_ngrams(std::size_t length) const {
  std::vector<std::string_view> ngrams;
  ngrams.reserve(starts_.size());
  for (std::size_t first = 0; first + length < starts_.size(); ++first) {
    const std::size_t start = starts_[first];
    ngrams.push_back(std::string_view(text_).substr(start, starts_[first + length] - 1 - start));
  }
  std::ranges::sort(ngrams);
  return ngrams;
}

NgramCounts match_ngrams(std::span<const std::string_view> hypothesis,
                         std::span<const std::string_view> reference) {
  NgramCounts counts{.hypothesis = std::ssize(hypothesis), .reference = std::ssize(reference)};
  for (std::size_t own = 0, other = 0; own < hypothesis.size() && other < reference.size();) {
    const int order = hypothesis[own].compare(reference[other]);
    if (order == 0) ++counts.matches;
    if (order <= 0) ++own;
    if (order >= 0) ++other;
  }
  return counts;
}

CharacterNgrams::CharacterNgrams(std::string_view text) {
  windows_.reserve(text.size());
  while (!text.empty()) {
    const UChar32 code = take_character(text).code;
    // One more than the code, so that NUL differs from the line's end.
    if (!is_python_whitespace(code)) windows_.push_back(static_cast<Window>(code) + 1);
  }
  Window following = 0;
  for (std::size_t at = windows_.size(); at-- > 0;) {
    following = (windows_[at] << ((kWindowCharacters - 1) * kBitsPerCharacter)) |
                (following >> kBitsPerCharacter);
    windows_[at] = following;
  }
  std::ranges::sort(windows_, [](Window left, Window right) { return left < right; });
}

CharacterCounts CharacterNgrams::match(const CharacterNgrams& reference) const {
  constexpr Window kOneCharacter = (Window{1} << kBitsPerCharacter) - 1;
  const std::vector<Window>& others = reference.windows_;
  CharacterCounts counts;
  Window start = 0;
  for (std::size_t order = 0; order < counts.size(); ++order) {
    const Window last = kOneCharacter << ((kWindowCharacters - 1 - order) * kBitsPerCharacter);
    start |= last;
    std::int64_t matches = 0;
    // Without branches, since no processor can predict these comparisons.
    for (std::size_t own = 0, other = 0; own < windows_.size() && other < others.size();) {
      const Window left = windows_[own] & start;
      const Window right = others[other] & start;
      matches += static_cast<int>(left == right) & static_cast<int>((left & last) != 0);
      own += static_cast<std::size_t>(left <= right);
      other += static_cast<std::size_t>(right <= left);
    }
    const auto ngrams_in = [&](const std::vector<Window>& windows) {
      return static_cast<std::int64_t>(std::max(windows.size(), order) - order);
    };
    counts[order] = {
        .hypothesis = ngrams_in(windows_), .reference = ngrams_in(others), .matches = matches};
  }
  return counts;
}

}  // namespace onmt
