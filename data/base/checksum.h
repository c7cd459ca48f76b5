#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace onmt {

// XXH3, 64 bits, seed 0. The file formats fix this choice.
std::uint64_t checksum(std::string_view bytes);

// The same, of all that `next_part` returns until it returns nothing.
std::uint64_t checksum_in_parts(const std::function<std::string()>& next_part);

// XXH3, 128 bits: wide enough to stand for the bytes among billions.
std::array<std::uint64_t, 2> wide_checksum(std::string_view bytes, std::uint64_t seed);

// Sixteen lower-case hexadecimal digits.
std::string to_hex(std::uint64_t value);

}  // namespace onmt
