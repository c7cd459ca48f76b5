#pragma once

#include <algorithm>
#include <charconv>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Small operations on UTF-8 text and on tokens that are separated by spaces.
namespace onmt {

using Tokens = std::vector<std::string>;

// The only separator of tokens is the ASCII space; a run of them counts as one.
template <class Visit>
void for_each_token(std::string_view text, const Visit& visit) {
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(' '), text.size());
    if (end > 0) visit(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
}
Tokens split_tokens(std::string_view text);
void append_tokens(std::string_view text, Tokens& tokens);
std::string join_tokens(std::span<const std::string> tokens);
std::size_t count_tokens(std::string_view text);
std::string_view trim_spaces(std::string_view text);

std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

std::string ascii_lower_case(std::string_view text);

// Returns nothing unless the whole word is a number of that type.
template <class Number>
std::optional<Number> parse_number(std::string_view word) {
  Number value{};
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (error != std::errc() || end != word.data() + word.size()) return std::nullopt;
  return value;
}

bool is_valid_utf8(std::string_view text);

// Replaces each byte that belongs to no valid sequence.
std::string repair_utf8(std::string_view text, std::string_view replacement = "\uFFFD");

// Turns tab, LF, CR, NUL, U+0085, U+2028 and U+2029 into spaces, so that no other program sees a
// second line or column.
void flatten_line(std::string& line);
// A quick test. If it is false, flatten_line would leave the line unchanged.
bool may_need_flattening(std::string_view line);

}  // namespace onmt
