#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace onmt {

// XXH3, 64 bits, seed 0. The file formats fix this choice.
std::uint64_t checksum(std::string_view bytes);

// Sixteen lower-case hexadecimal digits.
std::string to_hex(std::uint64_t value);

}  // namespace onmt
