#include "onmt/metrics/bootstrap.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

namespace onmt {
namespace {

double mean_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

}  // namespace

// O'Neill's PCG XSL RR 128/64. Each of its outputs serves two draws.
std::uint32_t LineDraws::next_half() {
  if (const auto half = std::exchange(upper_half_, std::nullopt)) return *half;
  constexpr Wide kMultiplier = (Wide{0x2360ed051fc65da4} << 64U) | 0x4385df649fccf645;
  state_ = (state_ * kMultiplier) + increment_;
  const std::uint64_t output = std::rotr(static_cast<std::uint64_t>(state_ ^ (state_ >> 64U)),
                                         static_cast<int>(state_ >> 122U));
  upper_half_ = static_cast<std::uint32_t>(output >> 32U);
  return static_cast<std::uint32_t>(output);
}

// Lemire's method: it scales by a product, and draws again where that would favour some results.
std::uint32_t LineDraws::below(std::uint32_t bound) {
  while (true) {
    const std::uint64_t product = std::uint64_t{next_half()} * bound;
    if (static_cast<std::uint32_t>(product) >= (0U - bound) % bound)
      return static_cast<std::uint32_t>(product >> 32U);
  }
}

std::vector<SystemCounts> resample(const std::deque<SystemCounts>& lines) {
  LineDraws draws;
  std::vector<SystemCounts> sums(kResamples);
  std::vector<std::uint32_t> times_drawn(lines.size());
  for (SystemCounts& sum : sums) {
    for (std::size_t drawn = 0; drawn < lines.size(); ++drawn)
      ++times_drawn[draws.below(static_cast<std::uint32_t>(lines.size()))];
    // Adding in the order of the lines spares a cache miss for each.
    for (std::size_t index = 0; const SystemCounts& line : lines) {
      for (std::uint32_t& times = times_drawn[index++]; times > 0; --times) sum += line;
    }
  }
  return sums;
}

ConfidenceInterval confidence_interval(std::vector<double> resampled_scores) {
  std::ranges::sort(resampled_scores);
  const std::size_t tail = resampled_scores.size() / 40;
  const double highest = resampled_scores[resampled_scores.size() - 1 - tail];
  return {.mean = mean_of(resampled_scores), .half_width = (highest - resampled_scores[tail]) / 2};
}

double paired_p_value(std::span<const double> first, std::span<const double> second, double gap) {
  std::vector<double> gaps(first.size());
  std::ranges::transform(first, second, gaps.begin(),
                         [](double one, double other) { return std::abs(one - other); });
  // Less their mean, the gaps are those that chance alone would give.
  const double mean = mean_of(gaps);
  const auto larger =
      std::ranges::count_if(gaps, [&](double each) { return each - mean > std::abs(gap); });
  return static_cast<double>(larger + 1) / static_cast<double>(gaps.size() + 1);
}

}  // namespace onmt
