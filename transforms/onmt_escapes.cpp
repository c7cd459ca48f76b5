#include "transforms/onmt_escapes.h"

#include <fmt/format.h>

#include <charconv>

#include "transforms/unicode.h"

namespace onmt {
namespace {

// 0 unless the text starts with an escape.
std::uint16_t escaped_code(std::string_view text) {
  if (!text.starts_with(kEscapeMark) || text.size() < kEscapeMark.size() + kEscapeDigits) return 0;
  const char* const digits = text.data() + kEscapeMark.size();
  std::uint16_t code = 0;
  const char* const end = std::from_chars(digits, digits + kEscapeDigits, code, 16).ptr;
  return end == digits + kEscapeDigits ? code : std::uint16_t{0};
}

}  // namespace

std::string escape_of(std::int32_t code) {
  return fmt::format("{}{:0{}x}", kEscapeMark, code, kEscapeDigits);
}

std::string unescaped(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    if (const std::uint16_t code = escaped_code(text); code != 0) {
      result += to_utf8(code);
      text.remove_prefix(kEscapeMark.size() + kEscapeDigits);
    } else {
      result += take_character(text).bytes;
    }
  }
  return result;
}

}  // namespace onmt
