#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

// Word alignments in the Pharaoh format, such as "0-0 1-2 2-1".
namespace onmt {

// Words are what spaces separate, and count from 0.
struct WordLink {
  std::uint32_t source = 0;
  std::uint32_t target = 0;

  auto operator<=>(const WordLink&) const = default;
};

// Returns nothing unless the word is two numbers with a hyphen between them.
std::optional<WordLink> parse_word_link(std::string_view word);

// The links of a line, sorted and each once. It passes over anything else, which the reader of a
// corpus has refused before.
std::vector<WordLink> parse_word_links(std::string_view line);

}  // namespace onmt
