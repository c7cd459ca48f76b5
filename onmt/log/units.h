#pragma once

#include <cstdint>
#include <string>

namespace onmt {

inline constexpr std::uint64_t kMebibyte = 1 << 20;

// "512 KiB", "730 MiB", "2.00 GiB".
std::string format_bytes(std::uint64_t bytes);

// "45s", "3m10s", "26h05m".
std::string format_duration(double seconds);

}  // namespace onmt
