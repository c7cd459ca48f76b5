#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

// A sentence pair as text, and the reasons for which one can be dropped.
namespace onmt {

// A view of a pair in the buffer of whatever read it.
struct TextPair {
  std::uint64_t line = 0;  // In the original files, from 1. In TMX, the number of the unit.
  std::string_view source;
  std::string_view target;
  std::string_view alignment;  // See word_links.h. Empty if the corpus has none.

  bool operator==(const TextPair&) const = default;
};

using DropCounts = std::map<std::string, std::uint64_t>;  // How many pairs for each reason.

// The reasons for dropping a pair while a corpus is read; the transforms have their own. The
// manifest and the report store these words.
inline constexpr std::string_view kEmptySide = "empty";
inline constexpr std::string_view kInvalidText = "invalid_text";
inline constexpr std::string_view kMalformedRow = "malformed_row";
inline constexpr std::string_view kOverlongLine = "overlong_line";
inline constexpr std::string_view kTableHeader = "header";
inline constexpr std::string_view kMissingLanguage = "missing_language";
inline constexpr std::string_view kUntranslated = "untranslated";
inline constexpr std::string_view kUnreviewed = "fuzzy";
inline constexpr std::string_view kTooManyWords = "too_many_words";
inline constexpr std::string_view kDuplicate = "duplicate";
inline constexpr std::string_view kHeldOut = "held_out";
// A language model's pipeline gives this one for a pair whose prompt leaves no room for its answer.
inline constexpr std::string_view kAnswerCutOff = "answer_cut_off";

}  // namespace onmt
