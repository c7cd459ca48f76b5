#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "onmt/metrics/system_counts.h"

// Estimates how much scores depend on the choice of test lines, by drawing test sets from those
// lines with replacement. The draws and the formulas give sacreBLEU's results.
namespace onmt {

inline constexpr std::size_t kResamples = 1000;
inline constexpr int kResamplingSeed = 12345;

// The numbers that NumPy's default_rng(kResamplingSeed).integers(bound) gives.
class LineDraws {
 public:
  // `bound` is above 0.
  std::uint32_t below(std::uint32_t bound);

 private:
  using Wide = unsigned __int128;

  std::uint32_t next_half();

  // NumPy's PCG64(kResamplingSeed).state.
  Wide state_ = (Wide{0x1905e0335aae9634} << 64U) | 0x9199b0d09775add5;
  Wide increment_ = (Wide{0xc9c7353e6e2b1f28} << 64U) | 0x7d761f2d4027fae7;
  std::optional<std::uint32_t> upper_half_;
};

// The sums of kResamples test sets. There is at least one line. Systems with equally many lines get
// the same draws, so their sums pair up.
std::vector<SystemCounts> resample(const std::deque<SystemCounts>& lines);

struct ConfidenceInterval {
  double mean = 0;
  double half_width = 0;  // Of the range that holds the middle 95% of the scores.
};

ConfidenceInterval confidence_interval(std::vector<double> resampled_scores);

// The chance of a gap as large as `gap` between two systems that are equally good, given their
// scores on the same resampled test sets. It is two-sided, and never 0.
double paired_p_value(std::span<const double> first, std::span<const double> second, double gap);

}  // namespace onmt
