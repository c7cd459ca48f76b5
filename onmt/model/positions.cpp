#include "onmt/model/positions.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numbers>
#include <numeric>

#include "onmt/runtime/device.h"

namespace onmt {

namespace {

// How much of the scaling a pair of columns gets, from 0 to 1.
double scaled_share(const RotarySpec& rotary, std::int64_t pair, double frequency) {
  const double turns_per_radian =
      static_cast<double>(rotary.original_positions) / (2 * std::numbers::pi);
  if (rotary.scaling == RotaryScaling::llama3) {
    return std::clamp((rotary.fast_turns - (frequency * turns_per_radian)) /
                          (rotary.fast_turns - rotary.slow_turns),
                      0.0, 1.0);
  }
  if (rotary.scaling != RotaryScaling::yarn) return rotary.scaling == RotaryScaling::none ? 0 : 1;
  // YaRN's ramp is linear in the pair's number, between whole numbers.
  const auto width = static_cast<double>(rotary.width);
  const auto pair_with = [&](double turns) {
    return width / 2 * std::log(turns_per_radian / turns) / std::log(rotary.theta);
  };
  const double first = std::max(std::floor(pair_with(rotary.fast_turns)), 0.0);
  const double last = std::min(std::ceil(pair_with(rotary.slow_turns)), width - 1);
  return std::clamp((static_cast<double>(pair) - first) / (last == first ? 1e-3 : last - first),
                    0.0, 1.0);
}

}  // namespace

SinusoidalPositions::SinusoidalPositions(const RotarySpec& rotary, at::Device device)
    : SinusoidalPositions(rotary.width, PositionKind::interleaved, device, rotary.theta) {
  rotary_ = rotary;
}

at::Tensor SinusoidalPositions::encode(std::span<const std::int32_t> positions) const {
  const at::Tensor table = at::empty({std::ssize(positions), width_});
  auto values = table.accessor<float, 2>();
  for (std::int64_t column = 0; column < width_; ++column) {
    const bool interleaves = order_ == PositionKind::interleaved;
    const std::int64_t half = width_ / 2;
    const bool is_sine = interleaves ? column % 2 == 0 : column < half;
    const std::int64_t steps = order_ == PositionKind::concatenated ? half - 1 : half;
    const double exponent =
        interleaves ? static_cast<double>(column - (column % 2)) / static_cast<double>(width_)
                    : static_cast<double>(column % half) / static_cast<double>(steps);
    double frequency = std::pow(base_, -exponent);
    if (rotary_)
      frequency *=
          std::lerp(1.0, 1 / rotary_->factor, scaled_share(*rotary_, column / 2, frequency));
    for (std::int64_t row = 0; const std::int32_t position : positions) {
      const double angle = static_cast<double>(first_position_ + position) * frequency;
      values[row++][column] = static_cast<float>(is_sine ? std::sin(angle) : std::cos(angle));
    }
  }
  // YaRN also lengthens queries and keys, which sharpens attention.
  if (rotary_ && rotary_->scaling == RotaryScaling::yarn)
    table.mul_(1 + (0.1 * std::log(rotary_->factor)));
  return upload(table, device_);
}

at::Tensor SinusoidalPositions::first_rows(std::int32_t count) const {
  std::vector<std::int32_t> positions(static_cast<std::size_t>(count));
  std::iota(positions.begin(), positions.end(), 0);
  return encode(positions);
}

SinusoidalPositions::Lookup SinusoidalPositions::look_up(
    const std::vector<std::int32_t>& positions) {
  {
    // Searches on several threads may come here first at the same time.
    static std::mutex filling;
    const std::scoped_lock lock(filling);
    if (!kept_.defined()) kept_ = first_rows(kKeptPositions);
  }
  if (std::ranges::max(positions) < kKeptPositions) return {.table = kept_};
  std::vector<std::int32_t> distinct = positions;
  std::ranges::sort(distinct);
  distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());
  const auto later = std::ranges::lower_bound(distinct, kKeptPositions);
  Lookup lookup{
      .table = at::cat({kept_.index_select(0, upload(std::span(distinct.begin(), later), device_)),
                        encode({later, distinct.end()})})};
  for (const std::int32_t position : positions) {
    lookup.rows.push_back(
        static_cast<std::int32_t>(std::ranges::lower_bound(distinct, position) - distinct.begin()));
  }
  return lookup;
}

ops::DistanceBuckets distance_buckets(const AttentionSpec& attention, Side side) {
  const auto farthest = static_cast<std::int32_t>(attention.max_relative_position);
  const auto count = static_cast<std::int32_t>(attention.buckets / (side == Side::source ? 2 : 1));
  const std::int32_t exact = count / 2;
  const auto bucket_of = [&](std::int32_t distance) {
    if (distance < exact) return distance;
    // In fp32 and in this order, as T5 has it, since some distances lie exactly on a border.
    const float share = std::log(static_cast<float>(distance) / static_cast<float>(exact)) /
                        static_cast<float>(std::log(static_cast<double>(farthest) / exact));
    return std::min(exact + static_cast<std::int32_t>(share * static_cast<float>(count - exact)),
                    count - 1);
  };
  ops::DistanceBuckets buckets;
  for (std::int32_t distance = -farthest; distance <= farthest; ++distance) {
    const std::int32_t ahead =
        side == Side::source && distance > 0 ? count + bucket_of(distance) : 0;
    buckets.values.push_back(distance <= 0 ? bucket_of(-distance) : ahead);
  }
  return buckets;
}

}  // namespace onmt
