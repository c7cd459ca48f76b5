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

// Gives bytes that are too many to hold, by calling the visitor with each part in turn.
using BytesVisitor = std::function<void(std::string_view)>;
using BytesStream = std::function<void(const BytesVisitor&)>;

// The same checksum of a stream.
std::uint64_t checksum_in_parts(const BytesStream& stream);

// XXH3 with 128 bits, which is wide enough to tell billions of texts apart.
std::array<std::uint64_t, 2> wide_checksum(std::string_view bytes, std::uint64_t seed);

// Sixteen lower-case hexadecimal digits.
std::string to_hex(std::uint64_t value);

}  // namespace onmt
