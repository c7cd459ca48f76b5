#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// The n-grams of a line, and how many of them two lines share.
namespace onmt {

// How many n-grams of one length the translations and the references have, and how many match.
struct NgramCounts {
  std::int64_t hypothesis = 0;
  std::int64_t reference = 0;
  std::int64_t matches = 0;

  NgramCounts& operator+=(const NgramCounts& other);
  bool operator==(const NgramCounts&) const = default;
};

// The tokens of a line, such that an n-gram is a substring.
class TokenLine {
 public:
  // `tokens` has one space between tokens, and none at its ends.
  explicit TokenLine(std::string tokens);

  [[nodiscard]] std::int64_t size() const { return std::ssize(starts_) - 1; }

  // With repeats. They are valid until this object is moved or destroyed.
  [[nodiscard]] std::vector<std::string_view> sorted_ngrams(std::size_t length) const;

 private:
  std::string text_;
  std::vector<std::size_t> starts_;  // The last is where another token would start.
};

// Both are sorted. An n-gram matches as often as the side with fewer of it has it.
NgramCounts match_ngrams(std::span<const std::string_view> hypothesis,
                         std::span<const std::string_view> reference);

// For chrF, from single characters up.
using CharacterCounts = std::array<NgramCounts, 6>;

// The n-grams of one to six characters in a line without its whitespace. It is made once and
// compared with any number of other lines.
class CharacterNgrams {
 public:
  // The most heap that it keeps for each byte of the text.
  static constexpr std::size_t kHeapPerByte = 16;

  explicit CharacterNgrams(std::string_view text);

  // This line is the hypothesis.
  [[nodiscard]] CharacterCounts match(const CharacterNgrams& reference) const;

  bool operator==(const CharacterNgrams&) const = default;

 private:
  using Window = unsigned __int128;

  // For each place in the line, the six characters from there on, the first in the highest bits and
  // zeros after the line's end. They are sorted, so their starts of any length are sorted too.
  std::vector<Window> windows_;
};

}  // namespace onmt
