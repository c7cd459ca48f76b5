#include "onmt/model/positions.h"

#include <ATen/ops/empty.h>

#include <algorithm>
#include <cmath>
#include <mutex>

#include "onmt/runtime/device.h"

namespace onmt {

at::Tensor SinusoidalPositions::encode(std::int32_t first, std::int32_t count) const {
  const at::Tensor table = at::empty({count, width_});
  auto values = table.accessor<float, 2>();
  for (std::int64_t column = 0; column < width_; ++column) {
    const bool interleaves = order_ == SinusoidOrder::interleaved;
    const std::int64_t half = width_ / 2;
    const bool is_sine = interleaves ? column % 2 == 0 : column < half;
    const std::int64_t steps = order_ == SinusoidOrder::concatenated ? half - 1 : half;
    const double exponent =
        interleaves ? static_cast<double>(column - (column % 2)) / static_cast<double>(width_)
                    : static_cast<double>(column % half) / static_cast<double>(steps);
    const double frequency = std::pow(base_, -exponent);
    for (std::int32_t row = 0; row < count; ++row) {
      const double angle = (first + row) * frequency;
      values[row][column] = static_cast<float>(is_sine ? std::sin(angle) : std::cos(angle));
    }
  }
  return upload(table, device_);
}

SinusoidalPositions::Lookup SinusoidalPositions::look_up(
    const std::vector<std::int32_t>& positions) {
  const auto [first, last] = std::ranges::minmax(positions);
  if (last < kKeptPositions) {
    // Searches on several threads may come here first at the same time.
    static std::mutex filling;
    const std::scoped_lock lock(filling);
    if (!kept_.defined()) kept_ = encode(0, kKeptPositions);
    return {.table = kept_};
  }
  return {.table = encode(first, last - first + 1), .first = first};
}

std::vector<std::int32_t> SinusoidalPositions::Lookup::rows_of(
    std::vector<std::int32_t> positions) const {
  for (std::int32_t& position : positions) position -= first;
  return positions;
}

}  // namespace onmt
