#include "onmt/model/positions.h"

#include <ATen/ops/empty.h>

#include <bit>
#include <cmath>

namespace onmt {

const at::Tensor& SinusoidalPositions::table(std::int64_t positions) {
  if (table_.defined() && table_.size(0) >= positions) return table_;
  const auto rows = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(positions)));
  table_ = at::empty({rows, width_});
  auto values = table_.accessor<float, 2>();
  for (std::int64_t column = 0; column < width_; ++column) {
    const bool is_sine = column % 2 == 0;
    const double frequency = std::pow(
        10000.0, -static_cast<double>(is_sine ? column : column - 1) / static_cast<double>(width_));
    for (std::int64_t position = 0; position < rows; ++position) {
      const double angle = static_cast<double>(position) * frequency;
      values[position][column] = static_cast<float>(is_sine ? std::sin(angle) : std::cos(angle));
    }
  }
  return table_;
}

}  // namespace onmt
