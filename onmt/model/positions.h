#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

namespace onmt {

// Sinusoidal position encodings, sines and cosines interleaved. No sequence is too long for them.
class SinusoidalPositions {
 public:
  // Later positions are computed on each use, so that one long line leaves no large table behind.
  static constexpr std::int32_t kKeptPositions = 512;

  struct Lookup {
    at::Tensor table;                // [some rows, width], fp32.
    std::vector<std::int32_t> rows;  // In the table, of each position asked for.
  };

  explicit SinusoidalPositions(std::int64_t width, at::Device device = at::kCPU)
      : width_(width), device_(device) {}

  Lookup look_up(const std::vector<std::int32_t>& positions);

 private:
  [[nodiscard]] at::Tensor encode(std::int32_t first, std::int32_t count) const;

  std::int64_t width_;
  at::Device device_;
  at::Tensor kept_;
};

}  // namespace onmt
