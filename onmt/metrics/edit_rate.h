#pragma once

#include <cstdint>
#include <string_view>

// Counts the edits of the translation edit rate (TER), with the same result as sacreBLEU 2.6.
namespace onmt {

// The search passes over a line up to a thousand times, which takes seconds for this many words.
inline constexpr std::size_t kMaxTerWords = 10'000;

// The insertions, deletions and substitutions of a word, and the shifts of a run of words, that
// turn the hypothesis into the reference. The search is greedy, so there may be a way with fewer.
// Words are separated by spaces, and case matters. Time and memory are linear in their number.
std::int64_t count_edits(std::string_view hypothesis, std::string_view reference);

}  // namespace onmt
