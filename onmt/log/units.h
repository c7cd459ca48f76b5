#pragma once

#include <chrono>
#include <cstdint>
#include <string>

// Measures time, and writes sizes and durations for people to read.
namespace onmt {

inline constexpr std::uint64_t kMebibyte = 1 << 20;

// "512 KiB", "730 MiB", "2.00 GiB".
std::string format_bytes(std::uint64_t bytes);

// "45s", "3m10s", "26h05m".
std::string format_duration(double seconds);

// Measures the time since its construction.
class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace onmt
