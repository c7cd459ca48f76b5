#pragma once

#include <span>
#include <string>
#include <string_view>

namespace onmt {

// Whether a parameter's name starts with the pattern's parts, which stand between dots. A part is a
// range of numbers such as 4-5, a shell wildcard such as *_attention, or ** for any parts or none.
bool matches_pattern(std::string_view pattern, std::string_view name);

// The names without their last parts, and with a range for the layers that have the same.
std::string summarize_names(std::span<const std::string> names);

}  // namespace onmt
