#include "onmt/ops/cpu/sparse_feed_forward.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <utility>

#include "onmt/ops/cpu/kernels/row_kernels.h"
#include "onmt/ops/cpu/kernels/tensor_view.h"
#include "onmt/runtime/workspace.h"

namespace onmt::ops::cpu {
namespace {

// Writes each row's count, and tells whether a row has at most `most` entries on average.
bool counts_few(std::int32_t* counts, const Matrix& dense, std::size_t most) {
  count_entries(counts, dense);
  const std::size_t total = std::reduce(counts, counts + dense.rows, std::size_t{0});
  return total <= dense.rows * most && total < std::numeric_limits<std::int32_t>::max();
}

at::Tensor transposed_weight(const Linear& layer) {
  const at::Tensor& weight = layer.weight->compute_weight;
  at::Tensor result = at::empty({weight.size(1), weight.size(0)});
  transpose_dense(view(result), view(weight), /*adds=*/false);
  return result;
}

}  // namespace

ActiveUnits::ActiveUnits(at::Tensor starts, std::int64_t entries)
    : starts_(std::move(starts)),
      columns_(at::empty({entries}, at::kInt)),
      values_(at::empty({entries})) {}

std::optional<ActiveUnits> ActiveUnits::of(const at::Tensor& hidden, std::int64_t width) {
  // A few rows, spread over the batch, rule out a dense matrix at no cost.
  constexpr std::size_t kSampled = 16;
  const Matrix dense = view(hidden);
  if (dense.start.is_bf16 || hidden.size(0) < width || dense.rows < kSampled ||
      Workspace::is_in_use())
    return std::nullopt;
  // The memory plan has room for entries that are as large as one residual stream.
  const std::size_t most =
      std::min(dense.columns / least_sparsity(), static_cast<std::size_t>(width) / 2);
  Matrix sample = dense;
  sample.rows = kSampled;
  sample.stride *= dense.rows / kSampled;
  std::array<std::int32_t, kSampled> sampled{};
  if (!counts_few(sampled.data(), sample, 2 * most)) return std::nullopt;

  const at::Tensor starts = at::empty({hidden.size(0) + 1}, at::kInt);
  auto* counts = starts.data_ptr<std::int32_t>();
  if (!counts_few(counts, dense, most)) return std::nullopt;
  counts[dense.rows] = 0;
  std::exclusive_scan(counts, counts + dense.rows + 1, counts, 0);
  ActiveUnits active(starts, counts[dense.rows]);
  compress_rows(active.rows(), dense);
  return active;
}

SparseRows ActiveUnits::rows() const {
  return {.rows = static_cast<std::size_t>(starts_.numel() - 1),
          .starts = starts_.data_ptr<std::int32_t>(),
          .columns = columns_.data_ptr<std::int32_t>(),
          .values = values_.data_ptr<float>()};
}

ActiveUnits ActiveUnits::transposed(std::int64_t units) const {
  ActiveUnits result(at::empty({units + 1}, at::kInt), values_.numel());
  transpose_sparse(result.rows(), rows());
  return result;
}

at::Tensor ActiveUnits::forward(const Linear& outer) const {
  const at::Tensor by_unit = transposed_weight(outer);
  at::Tensor output = at::empty({starts_.numel() - 1, by_unit.size(1)});
  multiply_sparse(view(output), rows(), view(by_unit), /*adds=*/false);
  if (outer.bias != nullptr)
    transform_rows(view(output), view(output), {.bias = view(outer.bias->value)});
  return output;
}

at::Tensor ActiveUnits::backward(const at::Tensor& gradient, const at::Tensor& input,
                                 const Layers& layers, bool passes_on) const {
  const auto& [inner, outer, kept_scale] = layers;
  const at::Tensor by_unit = transposed_weight(outer);
  const std::int64_t units = by_unit.size(0);
  ActiveUnits of_units = *this;  // The gradient before the ReLU.
  of_units.values_ = at::empty_like(values_);
  multiply_sampled(of_units.rows(), view(gradient), view(by_unit), kept_scale);

  if (outer.weight->trains()) {
    multiply_sparse(view(by_unit), transposed(units).rows(), view(gradient), /*adds=*/false);
    transpose_dense(view(outer.weight->gradient), view(by_unit), /*adds=*/true);
  }
  if (trains(outer.bias)) add_column_sums(view(outer.bias->gradient), view(gradient));
  if (inner.trains()) {
    const ActiveUnits owner = of_units.transposed(units);
    const SparseRows each = owner.rows();
    if (inner.weight->trains())
      multiply_sparse(view(inner.weight->gradient), each, view(input), /*adds=*/true);
    for (std::size_t unit = 0; trains(inner.bias) && unit < each.rows; ++unit) {
      inner.bias->gradient.data_ptr<float>()[unit] += std::accumulate(
          each.values + each.starts[unit], each.values + each.starts[unit + 1], 0.0F);
    }
  }
  if (!passes_on) return {};
  at::Tensor passed_on = at::empty(input.sizes());
  multiply_sparse(view(passed_on), of_units.rows(), view(inner.weight->compute_weight),
                  /*adds=*/false);
  return passed_on;
}

}  // namespace onmt::ops::cpu
