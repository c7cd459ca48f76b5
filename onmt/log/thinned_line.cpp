#include "onmt/log/thinned_line.h"

#include <algorithm>

namespace onmt {

void ThinnedLine::Run::join(const Run& other) {
  if (other.lowest.y < lowest.y) lowest = other.lowest;
  if (other.highest.y > highest.y) highest = other.highest;
}

void ThinnedLine::add(Point point) {
  if (count_ == 0) first_ = point;
  last_ = point;
  if (count_ == kMaxRuns * run_length_) double_run_length();
  const Run alone{.lowest = point, .highest = point};
  if (count_ % run_length_ == 0) {
    runs_.push_back(alone);
  } else {
    runs_.back().join(alone);
  }
  ++count_;
}

void ThinnedLine::double_run_length() {
  for (std::size_t run = 0; run < kMaxRuns / 2; ++run) {
    runs_[run] = runs_[2 * run];
    runs_[run].join(runs_[(2 * run) + 1]);
  }
  runs_.resize(kMaxRuns / 2);
  run_length_ *= 2;
}

std::vector<Point> ThinnedLine::points() const {
  if (count_ == 0) return {};
  std::vector<Point> kept{first_};
  const auto keep = [&](Point point) {
    if (point != kept.back()) kept.push_back(point);
  };
  for (const Run& run : runs_) {
    const auto [earlier, later] = std::ranges::minmax(run.lowest, run.highest, {}, &Point::x);
    keep(earlier);
    keep(later);
  }
  keep(last_);
  return kept;
}

}  // namespace onmt
