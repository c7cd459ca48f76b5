#include "onmt/ops/cpu/gemm/sparse_kernels.h"

#include <algorithm>
#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onmt/ops/cpu/gemm/sparse_kernels.cpp"
#include <hwy/foreach_target.h>

#include "onmt/ops/cpu/kernels/gemm_pack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE float* floats_of(const Matrix& matrix, std::size_t row) {
  return static_cast<float*>(matrix.start.data) + (row * matrix.stride);
}

// Each entry reads a row of the other factor from the L3 cache, which is no faster with wider
// vectors, whereas gemm is.
std::size_t least_sparsity_here() {
  return std::max<std::size_t>(kLanes, 8);
}

std::int32_t count_in_row(const float* values, std::size_t columns) {
  std::size_t count = 0;
  for_each_span(columns, [&](Span span) ONMT_INLINE_LAMBDA {
    count += span.count -
             hn::CountTrue(kFloats, hn::Eq(within(span, load(values, span), splat(1)), splat(0)));
  });
  return static_cast<std::int32_t>(count);
}

void compress_row(const SparseRows& sparse, const Matrix& dense, std::size_t row) {
  constexpr std::uint64_t kAllLanes = (std::uint64_t{1} << kLanes) - 1;
  const float* values = floats_of(dense, row);
  std::int32_t entry = sparse.starts[row];
  for_each_span(dense.columns, [&](Span span) ONMT_INLINE_LAMBDA {
    // NaN is an entry, so that it reaches the loss.
    const std::uint64_t zeros = hn::BitsFromMask(kFloats, hn::Eq(load(values, span), splat(0)));
    for (std::uint64_t lanes = zeros ^ kAllLanes; lanes != 0; lanes &= lanes - 1, ++entry) {
      const std::size_t column = span.at + static_cast<std::size_t>(std::countr_zero(lanes));
      sparse.columns[entry] = static_cast<std::int32_t>(column);
      sparse.values[entry] = values[column];
    }
  });
}

// One row of the result from column `at` on, kVectors vectors at a time while so many are left.
template <std::size_t kVectors = 8>
HWY_INLINE void sum_rows(float* result, const SparseRows& left, std::size_t row,
                         const Matrix& right, bool adds, std::size_t at) {
  for (; kVectors == 1 ? at < right.columns : at + (kVectors * kLanes) <= right.columns;
       at += kVectors * kLanes) {
    const auto span = [&](std::size_t index) ONMT_INLINE_LAMBDA {
      return Span{.at = at + (index * kLanes),
                  .count = kVectors == 1 ? std::min(kLanes, right.columns - at) : kLanes};
    };
    std::array<Floats, kVectors> sums;
    unrolled<kVectors>([&](std::size_t index) ONMT_INLINE_LAMBDA { sums[index] = splat(0); });
    for (std::int32_t entry = left.starts[row]; entry < left.starts[row + 1]; ++entry) {
      const float* from = floats_of(right, static_cast<std::size_t>(left.columns[entry]));
      const Floats factor = splat(left.values[entry]);
      unrolled<kVectors>([&](std::size_t index) ONMT_INLINE_LAMBDA {
        sums[index] = hn::MulAdd(factor, load(from, span(index)), sums[index]);
      });
    }
    unrolled<kVectors>([&](std::size_t index) ONMT_INLINE_LAMBDA {
      store(adds ? hn::Add(sums[index], load(result, span(index))) : sums[index], result,
            span(index));
    });
  }
  if constexpr (kVectors > 1) sum_rows<kVectors / 2>(result, left, row, right, adds, at);
}

void multiply_sparse_row(const Matrix& result, const SparseRows& left, const Matrix& right,
                         bool adds, std::size_t row) {
  sum_rows(floats_of(result, row), left, row, right, adds, 0);
}

void multiply_sampled_row(const SparseRows& result, const Matrix& left, const Matrix& right,
                          float scale, std::size_t row) {
  constexpr std::int32_t kAtOnce = 4;
  const float* own = floats_of(left, row);
  const std::int32_t end = result.starts[row + 1];
  for (std::int32_t first = result.starts[row]; first < end; first += kAtOnce) {
    // Where fewer are left, the last entry is computed again.
    const auto entry = [&](std::size_t index) ONMT_INLINE_LAMBDA {
      return std::min(first + static_cast<std::int32_t>(index), end - 1);
    };
    std::array<const float*, kAtOnce> others{};
    std::array<Floats, kAtOnce> sums;
    unrolled<kAtOnce>([&](std::size_t index) ONMT_INLINE_LAMBDA {
      others[index] = floats_of(right, static_cast<std::size_t>(result.columns[entry(index)]));
      sums[index] = splat(0);
    });
    for_each_span(left.columns, [&](Span span) ONMT_INLINE_LAMBDA {
      const Floats values = load(own, span);
      unrolled<kAtOnce>([&](std::size_t index) ONMT_INLINE_LAMBDA {
        sums[index] = hn::MulAdd(values, load(others[index], span), sums[index]);
      });
    });
    unrolled<kAtOnce>([&](std::size_t index) ONMT_INLINE_LAMBDA {
      result.values[entry(index)] = scale * sum_of(sums[index]);
    });
  }
}

// Writes the rows of `to` from `first` on, as many as a vector has lanes.
void transpose_strip(const Matrix& to, const Matrix& from, bool adds, std::size_t first) {
  const Span rows{.at = first, .count = std::min(kLanes, to.rows - first)};
  for_each_span(to.columns, [&](Span span) ONMT_INLINE_LAMBDA {
    Square square;
    unrolled<kLanes>([&](std::size_t index) ONMT_INLINE_LAMBDA {
      square[index] = hn::BitCast(
          kWords, index < span.count ? load(floats_of(from, span.at + index), rows) : splat(0));
    });
    transpose(square);
    unrolled<kLanes>([&](std::size_t index) ONMT_INLINE_LAMBDA {
      if (index >= rows.count) return;
      float* row = floats_of(to, first + index);
      const Floats values = hn::BitCast(kFloats, square[index]);
      store(adds ? hn::Add(values, load(row, span)) : values, row, span);
    });
  });
}

void transpose_matrix(const Matrix& to, const Matrix& from, bool adds) {
  parallel_for(hwy::DivCeil(to.rows, kLanes), to.grain(), [&](std::size_t begin, std::size_t end) {
    for (std::size_t strip = begin; strip < end; ++strip)
      transpose_strip(to, from, adds, strip * kLanes);
  });
}

}  // namespace
}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onmt::ops::cpu {

HWY_EXPORT(least_sparsity_here);
HWY_EXPORT(count_in_row);
HWY_EXPORT(compress_row);
HWY_EXPORT(multiply_sparse_row);
HWY_EXPORT(multiply_sampled_row);
HWY_EXPORT(transpose_matrix);

std::size_t least_sparsity() {
  return HWY_DYNAMIC_DISPATCH(least_sparsity_here)();
}

void count_entries(std::int32_t* counts, const Matrix& dense) {
  for_each_row(dense, [&](std::size_t row) {
    counts[row] = HWY_DYNAMIC_DISPATCH(count_in_row)(static_cast<const float*>(dense.row(row).data),
                                                     dense.columns);
  });
}

void compress_rows(const SparseRows& sparse, const Matrix& dense) {
  for_each_row(dense,
               [&](std::size_t row) { HWY_DYNAMIC_DISPATCH(compress_row)(sparse, dense, row); });
}

// A counting sort. The starts begin as the rows' ends, and move down as those are filled.
void transpose_sparse(const SparseRows& to, const SparseRows& from) {
  std::fill_n(to.starts, to.rows + 1, 0);
  for (std::int32_t entry = 0; entry < from.starts[from.rows]; ++entry)
    ++to.starts[from.columns[entry]];
  std::inclusive_scan(to.starts, to.starts + to.rows + 1, to.starts);
  for (std::size_t row = from.rows; row-- > 0;) {
    for (std::int32_t entry = from.starts[row]; entry < from.starts[row + 1]; ++entry) {
      const std::int32_t place = --to.starts[from.columns[entry]];
      to.columns[place] = static_cast<std::int32_t>(row);
      to.values[place] = from.values[entry];
    }
  }
}

void multiply_sparse(const Matrix& result, const SparseRows& left, const Matrix& right, bool adds) {
  for_each_row(result, [&](std::size_t row) {
    HWY_DYNAMIC_DISPATCH(multiply_sparse_row)(result, left, right, adds, row);
  });
}

void multiply_sampled(const SparseRows& result, const Matrix& left, const Matrix& right,
                      float scale) {
  for_each_row(left, [&](std::size_t row) {
    HWY_DYNAMIC_DISPATCH(multiply_sampled_row)(result, left, right, scale, row);
  });
}

void transpose_dense(const Matrix& to, const Matrix& from, bool adds) {
  HWY_DYNAMIC_DISPATCH(transpose_matrix)(to, from, adds);
}

}  // namespace onmt::ops::cpu
#endif
