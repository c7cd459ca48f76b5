#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

// Checksums that detect damage to files, and identify content.
namespace onmt {

// XXH3 with 64 bits and seed 0. The file formats depend on this choice.
std::uint64_t checksum(std::string_view bytes);

// The same checksum of a stream. `next_part` is called until it returns an empty string.
std::uint64_t checksum_in_parts(const std::function<std::string()>& next_part);

// XXH3 with 128 bits, which is wide enough to tell billions of texts apart.
std::array<std::uint64_t, 2> wide_checksum(std::string_view bytes, std::uint64_t seed);

// Sixteen lower-case hexadecimal digits.
std::string to_hex(std::uint64_t value);

}  // namespace onmt
