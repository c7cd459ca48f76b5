#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// The OpenNMT Tokenizer writes a space within a token as U+FF05 and four hexadecimal digits.
namespace onmt {

inline constexpr std::string_view kEscapeMark = "\uFF05";
inline constexpr std::size_t kEscapeDigits = 4;

std::string escape_of(std::int32_t code);
std::string unescaped(std::string_view text);

}  // namespace onmt
