#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <span>
#include <vector>

#include "onmt/model/spec.h"

// The tables of sines and cosines that sinusoidal and rotary positions use.

namespace onmt {

// No sequence is too long for it. A Model owns it, and several threads may call look_up.
class SinusoidalPositions {
 public:
  // Of later positions, each call computes just the rows that it asks for, so that one long line
  // leaves no large table behind.
  static constexpr std::int32_t kKeptPositions = 512;

  struct Lookup {
    at::Tensor table;  // [some rows, width], fp32.
    // The table's row for each of the positions; empty if that is the position itself.
    std::vector<std::int32_t> rows;
  };

  SinusoidalPositions(std::int64_t width, SinusoidOrder order, at::Device device = at::kCPU,
                      double base = 10000)
      : width_(width), order_(order), device_(device), base_(base) {}

  // Returns a table that has all of the positions, of which there is at least one.
  Lookup look_up(const std::vector<std::int32_t>& positions);

  // A new table of the positions from 0 to count - 1.
  [[nodiscard]] at::Tensor first_rows(std::int32_t count) const;

 private:
  [[nodiscard]] at::Tensor encode(std::span<const std::int32_t> positions) const;

  std::int64_t width_;
  SinusoidOrder order_;
  at::Device device_;
  double base_;
  at::Tensor kept_;
};

}  // namespace onmt
