#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

#include "onmt/model/spec.h"

// The tables of sines and cosines that sinusoidal and rotary positions use.

namespace onmt {

// No sequence is too long for it. A Model owns it, and several threads may call look_up.
class SinusoidalPositions {
 public:
  // Later positions are computed on each use, so that one long line leaves no large table behind.
  static constexpr std::int32_t kKeptPositions = 512;

  struct Lookup {
    at::Tensor table;        // [some rows, width], fp32.
    std::int32_t first = 0;  // The position of its first row.

    // The table's row for each of the positions.
    [[nodiscard]] std::vector<std::int32_t> rows_of(std::vector<std::int32_t> positions) const;
  };

  SinusoidalPositions(std::int64_t width, SinusoidOrder order, at::Device device = at::kCPU,
                      double base = 10000)
      : width_(width), order_(order), device_(device), base_(base) {}

  // Returns a table that has all of the positions, of which there is at least one.
  Lookup look_up(const std::vector<std::int32_t>& positions);

 private:
  [[nodiscard]] at::Tensor encode(std::int32_t first, std::int32_t count) const;

  std::int64_t width_;
  SinusoidOrder order_;
  at::Device device_;
  double base_;
  at::Tensor kept_;
};

}  // namespace onmt
