#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <span>
#include <vector>

#include "onmt/model/spec.h"
#include "onmt/ops/base/types.h"

// The tables of sines and cosines that sinusoidal and rotary positions use, and the buckets of
// T5's relative positions.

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

  SinusoidalPositions(std::int64_t width, PositionKind order, at::Device device = at::kCPU,
                      double base = 10000, std::int64_t first_position = 0)
      : width_(width),
        order_(order),
        device_(device),
        base_(base),
        first_position_(first_position) {}

  // The table of rotary positions: a sine and a cosine in turn for each pair of columns.
  SinusoidalPositions(const RotarySpec& rotary, at::Device device);

  // Returns a table that has all of the positions, of which there is at least one.
  Lookup look_up(const std::vector<std::int32_t>& positions);

  // A new table of the positions from 0 to count - 1.
  [[nodiscard]] at::Tensor first_rows(std::int32_t count) const;

 private:
  [[nodiscard]] at::Tensor encode(std::span<const std::int32_t> positions) const;

  std::int64_t width_;
  PositionKind order_;
  at::Device device_;
  double base_;
  std::int64_t first_position_;  // It is added to every position that is asked for.
  std::optional<RotarySpec> rotary_;
  at::Tensor kept_;
};

// The first rows of what a Transformer with sinusoids adds to its embeddings, on the CPU.
inline at::Tensor sinusoid_table(const ModelSpec& spec, std::int64_t rows) {
  return SinusoidalPositions(spec.hidden_size, spec.position_kind, at::kCPU, 10000,
                             spec.first_position)
      .first_rows(static_cast<std::int32_t>(rows));
}

// Half of the buckets hold one distance each, and the others grow logarithmically up to the
// farthest. The encoder gives half of its buckets to each direction.
ops::DistanceBuckets distance_buckets(const AttentionSpec& attention, Side side);

}  // namespace onmt
