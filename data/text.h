#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace onmt {

using Tokens = std::vector<std::string>;

// The only separator of tokens is the ASCII space; a run of them counts as one.
Tokens split_tokens(std::string_view text);
std::string join_tokens(std::span<const std::string> tokens);
std::size_t count_tokens(std::string_view text);
std::string_view trim_spaces(std::string_view text);

std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

bool is_valid_utf8(std::string_view text);

// Each byte that belongs to no valid sequence becomes U+FFFD.
std::string repair_utf8(std::string_view text);

// Turns tab, LF, CR, NUL, U+0085, U+2028 and U+2029 into spaces, so that no other program sees a
// second line or column.
void flatten_line(std::string& line);

}  // namespace onmt
