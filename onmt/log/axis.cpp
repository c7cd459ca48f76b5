#include "onmt/log/axis.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace onmt {
namespace {

constexpr double kMaxIntervals = 6;
// In a narrower range, relative to its values, the labels would need many digits.
constexpr double kMinRelativeRange = 0.02;
// Keeps a value that is round but for rounding from adding an interval.
constexpr double kSlack = 1e-9;

double round_spacing(double at_least) {
  const double power = std::pow(10, std::floor(std::log10(at_least)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= at_least * (1 - kSlack)) return factor * power;
  }
  return 10 * power;
}

// All labels of an axis take the same form; `largest` is the size of its largest value.
std::string tick_label(double value, double spacing, double largest) {
  if (value == 0) return "0";
  if (largest >= 1e9 || spacing < 1e-6 * (1 - kSlack)) {
    const double digits =
        std::floor(std::log10(std::abs(value)) + kSlack) - std::floor(std::log10(spacing) + kSlack);
    return fmt::format("{:.{}e}", value, static_cast<int>(digits));
  }
  if (largest >= 1e6) return fmt::format("{:g}M", value / 1e6);
  if (largest >= 1e4) return fmt::format("{:g}k", value / 1e3);
  const int decimals = -static_cast<int>(std::floor(std::log10(spacing) + kSlack));
  return fmt::format("{:.{}f}", value, std::max(decimals, 0));
}

}  // namespace

Axis::Axis(double low, double high, double min_spacing) {
  const double size = std::max(std::abs(low), std::abs(high));
  if (size < 1 / kMaxAxisValue) {
    low = 0;
    high = 1;
  } else if (const double missing = (kMinRelativeRange * size) - (high - low); missing > 0) {
    low -= missing / 2;
    high += missing / 2;
  }
  const double spacing = round_spacing(std::max((high - low) / kMaxIntervals, min_spacing));
  const auto first = static_cast<int>(std::floor((low / spacing) + kSlack));
  const int last = std::max(first + 1, static_cast<int>(std::ceil((high / spacing) - kSlack)));
  const double largest = spacing * std::max(std::abs(first), std::abs(last));
  for (int multiple = first; multiple <= last; ++multiple) {
    const double value = multiple * spacing;
    ticks_.push_back({.value = value, .label = tick_label(value, spacing, largest)});
  }
}

double Axis::share(double value) const {
  return (value - ticks_.front().value) / (ticks_.back().value - ticks_.front().value);
}

}  // namespace onmt
