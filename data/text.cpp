#include "data/text.h"

#include <fmt/ranges.h>
#include <simdutf.h>

#include <algorithm>

namespace onmt {
namespace {

template <class Visit>
void for_each_token(std::string_view text, const Visit& visit) {
  for (std::size_t begin = text.find_first_not_of(' '); begin != std::string_view::npos;) {
    const std::size_t end = std::min(text.find(' ', begin), text.size());
    visit(text.substr(begin, end - begin));
    begin = text.find_first_not_of(' ', end);
  }
}

}  // namespace

Tokens split_tokens(std::string_view text) {
  Tokens tokens;
  for_each_token(text, [&](std::string_view token) { tokens.emplace_back(token); });
  return tokens;
}

std::string join_tokens(std::span<const std::string> tokens) {
  return fmt::to_string(fmt::join(tokens, " "));
}

std::size_t count_tokens(std::string_view text) {
  std::size_t count = 0;
  for_each_token(text, [&](std::string_view) { ++count; });
  return count;
}

std::string_view trim_spaces(std::string_view text) {
  const std::size_t begin = text.find_first_not_of(' ');
  if (begin == std::string_view::npos) return {};
  return text.substr(begin, text.find_last_not_of(' ') + 1 - begin);
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (std::size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

bool is_valid_utf8(std::string_view text) {
  return simdutf::validate_utf8(text.data(), text.size());
}

std::string repair_utf8(std::string_view text) {
  std::string repaired;
  while (true) {
    const auto result = simdutf::validate_utf8_with_errors(text.data(), text.size());
    if (result.error == simdutf::SUCCESS) return repaired.append(text);
    repaired.append(text.substr(0, result.count)).append("\uFFFD");
    text.remove_prefix(result.count + 1);
  }
}

void flatten_line(std::string& line) {
  bool may_hold_separator = false;
  for (char& byte : line) {
    if (byte == '\t' || byte == '\n' || byte == '\r' || byte == '\0') byte = ' ';
    may_hold_separator |= byte == '\x85' || byte == '\xe2';
  }
  if (!may_hold_separator) return;
  for (const std::string_view separator : {"\u0085", "\u2028", "\u2029"}) {
    if (line.find(separator) != std::string::npos) line = replace_all(line, separator, " ");
  }
}

}  // namespace onmt
