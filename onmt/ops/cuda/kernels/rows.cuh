#pragma once

#include "onmt/ops/cuda/kernels/common.cuh"

// The kernels that pass over the rows of a matrix once, with no sum along a row.
namespace onmt::ops::cuda {

ONMT_DEVICE void run(const Transform& kernel, Shared<Transform>& /*shared*/) {
  const auto [row, column] = own_quad(kernel.output, Transform::kThreads);
  if (row >= kernel.output.rows) return;
  Quad values = load_quad(kernel.input, row, column);
  if (kernel.relu) {
    // A NaN must pass, which fmaxf would not let it.
    ONMT_EACH_OF_FOUR(i) values[i] = values[i] < 0 ? 0 : values[i];
  }
  if (kernel.gate.exists()) {
    const Quad gate = load_quad(kernel.gate, row, column);
    ONMT_EACH_OF_FOUR(i) values[i] = gate[i] > 0 ? values[i] * kernel.gate_scale : 0;
  }
  values = RowMask(kernel.mask, row).apply(values, column);
  store_quad(kernel.output, row, column, plus_quad(values, kernel.residual, row, column));
}

ONMT_DEVICE void run(const Embed& kernel, Shared<Embed>& /*shared*/) {
  const auto [row, column] = own_quad(kernel.rows, Embed::kThreads);
  if (row >= kernel.rows.rows) return;
  Quad values = load_quad(kernel.tokens, read<std::int32_t>(kernel.ids + row), column);
  ONMT_EACH_OF_FOUR(i) values[i] *= kernel.scale;
  if (kernel.position_table.exists()) {
    values = plus_quad(values, kernel.position_table, read<std::int32_t>(kernel.positions + row),
                       column);
  }
  store_quad(kernel.rows, row, column, RowMask(kernel.mask, row).apply(values, column));
}

ONMT_DEVICE void run(const EmbedBackward& kernel, Shared<EmbedBackward>& /*shared*/) {
  const auto [row, column] = own_quad(kernel.rows, Embed::kThreads);
  if (row >= kernel.rows.rows) return;
  const Quad gradient =
      RowMask(kernel.mask, row).apply(load_quad(kernel.rows, row, column), column);
  auto* sums = static_cast<float*>(kernel.tokens.at(read<std::int32_t>(kernel.ids + row), column));
  ONMT_EACH_OF_FOUR(i) {
    if (column + i < kernel.rows.columns) atomic_add(sums + i, kernel.scale * gradient[i]);
  }
}

// Each smooth activation is x times a share between 0 and 1.
ONMT_DEVICE float share_of(Smooth function, float x) {
  constexpr float kRootOfHalf = 0.70710678F;
  if (function == Smooth::gelu_tanh) return sigmoid(x * (kGeluLinear + (kGeluCubic * x * x)));
  return function == Smooth::gelu ? (1 + erff(x * kRootOfHalf)) / 2 : sigmoid(x);
}

ONMT_DEVICE float slope_of_share(Smooth function, float x, float share) {
  constexpr float kNormalPeak = 0.39894228F;
  if (function == Smooth::gelu_tanh)
    return share * (1 - share) * (kGeluLinear + (3 * kGeluCubic * x * x));
  return function == Smooth::gelu ? kNormalPeak * expf(-x * x / 2) : share * (1 - share);
}

ONMT_DEVICE Quad up_projection_of(const Activate& kernel, int row, int column) {
  return kernel.up_projection.exists() ? load_quad(kernel.up_projection, row, column)
                                       : Quad{{1, 1, 1, 1}};
}

ONMT_DEVICE void run(const Activate& kernel, Shared<Activate>& /*shared*/) {
  const auto [row, column] = own_quad(kernel.input, Activate::kThreads);
  if (row >= kernel.input.rows) return;
  Quad values = load_quad(kernel.input, row, column);
  const Quad up = up_projection_of(kernel, row, column);
  ONMT_EACH_OF_FOUR(i) values[i] *= share_of(kernel.function, values[i]) * up[i];
  store_quad(kernel.output, row, column, RowMask(kernel.mask, row).apply(values, column));
}

ONMT_DEVICE void run(const ActivateBackward& kernel, Shared<ActivateBackward>& /*shared*/) {
  const auto [row, column] = own_quad(kernel.input, Activate::kThreads);
  if (row >= kernel.input.rows) return;
  const Quad x = load_quad(kernel.input, row, column);
  const Quad up = up_projection_of(kernel, row, column);
  const Quad gradient =
      RowMask(kernel.mask, row).apply(load_quad(kernel.output, row, column), column);
  Quad of_input{};
  Quad of_up{};
  ONMT_EACH_OF_FOUR(i) {
    const float share = share_of(kernel.function, x[i]);
    const float slope = share + (x[i] * slope_of_share(kernel.function, x[i], share));
    of_input[i] = gradient[i] * up[i] * slope;
    of_up[i] = gradient[i] * x[i] * share;
  }
  store_quad(kernel.input_gradient, row, column, of_input);
  if (kernel.up_gradient.exists()) store_quad(kernel.up_gradient, row, column, of_up);
}

ONMT_DEVICE void run(const Rotate& kernel, Shared<Rotate>& /*shared*/) {
  const auto [row, column] = own_quad(kernel.input, Rotate::kThreads);
  if (row >= kernel.input.rows) return;
  const int pairs = kernel.sines.columns;
  const int first_value = kernel.heads * kernel.head_width;
  Quad values = load_quad(kernel.input, row, column);
  ONMT_EACH_OF_FOUR(i) {
    const int in_head = (column + i) % kernel.head_width;
    if (column + i >= first_value || in_head >= 2 * pairs) continue;
    const int pair = kernel.interleaves ? in_head / 2 : in_head % pairs;
    const bool is_first = kernel.interleaves ? in_head % 2 == 0 : in_head < pairs;
    const int distance = kernel.interleaves ? 1 : pairs;
    const float partner = is_first ? -load(kernel.input, row, column + i + distance)
                                   : load(kernel.input, row, column + i - distance);
    values[i] = (values[i] * load(kernel.cosines, row, pair)) +
                (kernel.direction * partner * load(kernel.sines, row, pair));
  }
  store_quad(kernel.output, row, column, values);
}

template <>
struct Shared<ColumnSums> {
  Quad of_warp[ColumnSums::kThreads / kWarp][kWarp];
};

ONMT_DEVICE void run(const ColumnSums& kernel, Shared<ColumnSums>& shared) {
  constexpr int kWarps = ColumnSums::kThreads / kWarp;
  const auto across = static_cast<int>(parts_in(kernel.input.columns, ColumnSums::kColumns));
  const int first_row = block_index() / across * ColumnSums::kRows;
  const int first_column = block_index() % across * ColumnSums::kColumns;
  const int thread = thread_index();
  Quad sums{};
  for (int row = first_row + (thread / kWarp);
       row < first_row + ColumnSums::kRows && row < kernel.input.rows; row += kWarps)
    sums = plus_quad(sums, kernel.input, row, first_column + (4 * lane_index()));
  shared.of_warp[thread / kWarp][lane_index()] = sums;
  barrier();
  if (thread >= ColumnSums::kColumns || first_column + thread >= kernel.input.columns) return;
  float sum = 0;
  for (int warp = 0; warp < kWarps; ++warp) sum += shared.of_warp[warp][thread / 4][thread % 4];
  atomic_add(kernel.sums + first_column + thread, sum);
}

}  // namespace onmt::ops::cuda
