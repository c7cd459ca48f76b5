#pragma once

#include "onmt/ops/cuda/kernels/common.cuh"

// The norm, fused with the residual connection, the dropout and the cast around it. A warp passes
// over its row several times instead of holding it in registers. That serves any width, and only
// the first pass misses the cache.
namespace onmt::ops::cuda {

inline constexpr int kNormRows = Normalize::kThreads / kWarp;

ONMT_DEVICE void run(const Normalize& kernel, Shared<Normalize>& /*shared*/) {
  const int row = (block_index() * kNormRows) + (thread_index() / kWarp);
  if (row >= kernel.sum.rows) return;
  const int width = kernel.sum.columns;
  const int first = 4 * lane_index();
  const RowMask mask(kernel.mask, row);

  float total = 0;
  for (int column = first; column < width; column += 4 * kWarp) {
    Quad sum;
    if (kernel.branch.exists()) {
      sum = plus_quad(mask.apply(load_quad(kernel.branch, row, column), column), kernel.stream, row,
                      column);
      store_quad(kernel.sum, row, column, sum);
    } else {
      sum = load_quad(kernel.sum, row, column);
    }
    ONMT_EACH_OF_FOUR(i) total += sum[i];
  }
  const float mean =
      kernel.bias.exists() ? join_lanes(total, Plus{}) / static_cast<float>(width) : 0;

  float squares = 0;
  for (int column = first; column < width; column += 4 * kWarp) {
    const Quad sum = load_quad(kernel.sum, row, column);
    ONMT_EACH_OF_FOUR(i) squares += column + i < width ? (sum[i] - mean) * (sum[i] - mean) : 0;
  }
  const float scale =
      1 / sqrtf((join_lanes(squares, Plus{}) / static_cast<float>(width)) + kernel.epsilon);

  for (int column = first; column < width; column += 4 * kWarp) {
    Quad values = load_quad(kernel.sum, row, column);
    const Quad gain = load_quad(kernel.gain, 0, column);
    ONMT_EACH_OF_FOUR(i) values[i] = (values[i] - mean) * scale * gain[i];
    store_quad(kernel.output, row, column, plus_quad(values, kernel.bias, 0, column));
  }
  if (kernel.statistics.exists() && lane_index() < 2)
    store(kernel.statistics, row, lane_index(), lane_index() == 0 ? mean : scale);
}

// Four columns of a row after the norm's division, and their gradient.
struct Standardized {
  Quad values;
  Quad gradient;

  ONMT_DEVICE Standardized(const NormalizeBackward& kernel, int row, int column, float mean,
                           float scale)
      : values(load_quad(kernel.sum, row, column)),
        gradient(load_quad(kernel.output_gradient, row, column)) {
    const Quad gain = load_quad(kernel.gain, 0, column);
    ONMT_EACH_OF_FOUR(i) {
      values[i] = (values[i] - mean) * scale;
      gradient[i] *= gain[i];
    }
  }
};

ONMT_DEVICE void pass_back_row(const NormalizeBackward& kernel, int row) {
  const int width = kernel.sum.columns;
  const float mean = load(kernel.statistics, row, 0);
  const float scale = load(kernel.statistics, row, 1);
  float shift = 0;
  float stretch = 0;
  for (int column = 4 * lane_index(); column < width; column += 4 * kWarp) {
    const Standardized own(kernel, row, column, mean, scale);
    ONMT_EACH_OF_FOUR(i) {
      shift += own.gradient[i];
      stretch += own.gradient[i] * own.values[i];
    }
  }
  shift = kernel.centres ? join_lanes(shift, Plus{}) / static_cast<float>(width) : 0;
  stretch = join_lanes(stretch, Plus{}) / static_cast<float>(width);

  const RowMask mask(kernel.mask, row);
  for (int column = 4 * lane_index(); column < width; column += 4 * kWarp) {
    const Standardized own(kernel, row, column, mean, scale);
    Quad gradient{};
    ONMT_EACH_OF_FOUR(i) {
      gradient[i] = scale * (own.gradient[i] - shift - (stretch * own.values[i]));
    }
    gradient = plus_quad(gradient, kernel.sum_gradient, row, column);
    store_quad(kernel.stream_gradient, row, column, gradient);
    if (kernel.branch_gradient.exists())
      store_quad(kernel.branch_gradient, row, column, mask.apply(gradient, column));
  }
}

ONMT_DEVICE void run(const NormalizeBackward& kernel, Shared<NormalizeBackward>& /*shared*/) {
  const int first_row = block_index() * kNormRows;
  if (const int row = first_row + (thread_index() / kWarp); row < kernel.sum.rows)
    pass_back_row(kernel, row);
  if (kernel.gain_gradient == nullptr && kernel.bias_gradient == nullptr) return;

  // A thread now takes a column of the block's rows, so a warp's atomic sums share a cache line.
  for (int column = thread_index(); column < kernel.sum.columns;
       column += NormalizeBackward::kThreads) {
    float of_gain = 0;
    float of_bias = 0;
    for (int row = first_row; row < first_row + kNormRows && row < kernel.sum.rows; ++row) {
      const float gradient = load(kernel.output_gradient, row, column);
      const float centred = load(kernel.sum, row, column) - load(kernel.statistics, row, 0);
      of_gain += gradient * centred * load(kernel.statistics, row, 1);
      of_bias += gradient;
    }
    if (kernel.gain_gradient != nullptr) atomic_add(kernel.gain_gradient + column, of_gain);
    if (kernel.bias_gradient != nullptr) atomic_add(kernel.bias_gradient + column, of_bias);
  }
}

}  // namespace onmt::ops::cuda
