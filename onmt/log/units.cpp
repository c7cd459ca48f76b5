#include "onmt/log/units.h"

#include <fmt/format.h>

#include <cmath>

namespace onmt {

std::string format_bytes(std::uint64_t bytes) {
  const double mebibytes = static_cast<double>(bytes) / kMebibyte;
  if (mebibytes < 1) return fmt::format("{:.0f} KiB", mebibytes * 1024);
  if (mebibytes < 1024) return fmt::format("{:.0f} MiB", mebibytes);
  return fmt::format("{:.2f} GiB", mebibytes / 1024);
}

std::string format_duration(double seconds) {
  const long long whole = std::llround(seconds);
  if (whole < 60) return fmt::format("{}s", whole);
  if (whole < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
}

}  // namespace onmt
