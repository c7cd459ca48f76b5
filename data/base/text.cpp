#include "data/base/text.h"

#include <simdutf.h>

#include <cstdint>

namespace onmt {

Tokens split_tokens(std::string_view text) {
  Tokens tokens;
  append_tokens(text, tokens);
  return tokens;
}

void append_tokens(std::string_view text, Tokens& tokens) {
  for_each_token(text, [&](std::string_view token) { tokens.emplace_back(token); });
}

std::string join_tokens(std::span<const std::string> tokens) {
  std::string text;
  for (const std::string& token : tokens) text.append(token).push_back(' ');
  if (!text.empty()) text.pop_back();
  return text;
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

std::string ascii_lower_case(std::string_view text) {
  std::string lower(text);
  for (char& byte : lower) {
    if (byte >= 'A' && byte <= 'Z') byte += 'a' - 'A';
  }
  return lower;
}

bool is_valid_utf8(std::string_view text) {
  return simdutf::validate_utf8(text.data(), text.size());
}

std::string repair_utf8(std::string_view text, std::string_view replacement) {
  std::string repaired;
  while (true) {
    const auto result = simdutf::validate_utf8_with_errors(text.data(), text.size());
    if (result.error == simdutf::SUCCESS) return repaired.append(text);
    repaired.append(text.substr(0, result.count)).append(replacement);
    text.remove_prefix(result.count + 1);
  }
}

bool may_need_flattening(std::string_view line) {
  if (line.empty()) return false;
  // Every byte of every corpus passes here, so the loop has no branch and is vectorised.
  const auto flag = [](bool condition) { return static_cast<std::uint8_t>(condition); };
  std::uint8_t found = flag(static_cast<std::uint8_t>(line[0]) <= '\r');
  for (std::size_t at = 1; at < line.size(); ++at) {
    const auto before = static_cast<std::uint8_t>(line[at - 1]);
    const auto byte = static_cast<std::uint8_t>(line[at]);
    found |= flag(byte <= '\r');
    found |= static_cast<std::uint8_t>(flag(before == 0xc2) & flag(byte == 0x85));
    found |= static_cast<std::uint8_t>(flag(before == 0x80) & flag((byte | 1U) == 0xa9));
  }
  return found != 0;
}

void flatten_line(std::string& line) {
  for (char& byte : line) {
    if (byte == '\t' || byte == '\n' || byte == '\r' || byte == '\0') byte = ' ';
  }
  for (const std::string_view separator : {"\u0085", "\u2028", "\u2029"}) {
    if (line.find(separator) != std::string::npos) line = replace_all(line, separator, " ");
  }
}

}  // namespace onmt
