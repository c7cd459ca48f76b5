#pragma once

#include <string>
#include <vector>

namespace onmt {

// Beyond this size, an axis's arithmetic could overflow.
inline constexpr double kMaxAxisValue = 1e100;

struct Tick {
  double value = 0;
  std::string label;
};

// A linear scale that runs from one round number to another.
class Axis {
 public:
  // Covers `low` to `high`, which may be equal, with ticks at least `min_spacing` apart. It reaches
  // below zero only if `low` does.
  Axis(double low, double high, double min_spacing = 0);

  // Two to eight, ascending, at the multiples of 1, 2 or 5 times a power of ten.
  [[nodiscard]] const std::vector<Tick>& ticks() const { return ticks_; }

  // 0 at the first tick and 1 at the last.
  [[nodiscard]] double share(double value) const;

 private:
  std::vector<Tick> ticks_;
};

}  // namespace onmt
