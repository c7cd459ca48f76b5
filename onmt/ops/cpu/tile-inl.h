// Small fp32 matrices in cache, and their products. Included once per instruction set.
#if defined(ONMT_OPS_CPU_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ONMT_OPS_CPU_TILE_INL_H
#undef ONMT_OPS_CPU_TILE_INL_H
#else
#define ONMT_OPS_CPU_TILE_INL_H
#endif

#include <algorithm>

#include "onmt/device/scratch.h"
#include "onmt/ops/attention_layout.h"
#include "onmt/ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {

// A reusable matrix whose rows are padded to whole vectors.
class Tile {
 public:
  // Leaves the content unspecified.
  HWY_INLINE void reshape(std::size_t rows, std::size_t columns) {
    rows_ = rows;
    columns_ = columns;
    stride_ = hwy::RoundUpTo(columns, hn::Lanes(kFloats));
    storage_.reserve(rows * stride_);
  }

  HWY_INLINE void reshape_to_zeros(std::size_t rows, std::size_t columns) {
    reshape(rows, columns);
    std::fill_n(storage_.data(), rows * stride_, 0.0F);
  }

  // Copies in `columns` columns from `first_column` on.
  HWY_INLINE void read(const Matrix& from, RowRange rows, std::size_t first_column,
                       std::size_t columns) {
    reshape(rows.count, columns);
    for (std::size_t index = 0; index < rows.count; ++index) {
      const Row source = from.row(rows.begin + index).from(first_column);
      float* to = row(index);
      for_each_span(columns, [&](Span span) ONMT_INLINE_LAMBDA {
        hn::Store(load(source, span), kFloats, to + span.at);
      });
    }
  }

  HWY_INLINE void write(const Matrix& to, std::size_t first_row, std::size_t first_column) const {
    for (std::size_t index = 0; index < rows_; ++index) {
      const Row destination = to.row(first_row + index).from(first_column);
      const float* from = row(index);
      for_each_span(columns_, [&](Span span) ONMT_INLINE_LAMBDA {
        store(hn::Load(kFloats, from + span.at), destination, span);
      });
    }
  }

  HWY_INLINE void transpose(const Tile& from) {
    reshape_to_zeros(from.columns_, from.rows_);
    for (std::size_t index = 0; index < from.rows_; ++index) {
      const float* HWY_RESTRICT source = from.row(index);
      float* HWY_RESTRICT to = row(0) + index;
      HWY_UNROLL(8)
      for (std::size_t column = 0; column < rows_; ++column) to[column * stride_] = source[column];
    }
  }

  [[nodiscard]] HWY_INLINE std::size_t rows() const { return rows_; }
  [[nodiscard]] HWY_INLINE std::size_t columns() const { return columns_; }
  [[nodiscard]] HWY_INLINE std::size_t stride() const { return stride_; }
  [[nodiscard]] HWY_INLINE float* row(std::size_t index) {
    return storage_.data() + (index * stride_);
  }
  [[nodiscard]] HWY_INLINE const float* row(std::size_t index) const {
    return storage_.data() + (index * stride_);
  }

 private:
  Scratch storage_;
  std::size_t rows_ = 0;
  std::size_t columns_ = 0;
  std::size_t stride_ = 0;
};

// The left factor of a product: a tile, or a tile read as its transpose.
struct LeftFactor {
  const float* data;
  std::size_t rows;
  std::size_t depth;
  std::size_t row_stride;
  std::size_t depth_stride;
};

// Four rows by one or two vectors of the result, kept in registers. Rows past the end repeat the
// last one and are not stored.
template <bool kIsWide>
HWY_INLINE void multiply_patch(Tile& result, const LeftFactor& left, const Tile& right,
                               std::size_t row, std::size_t column, bool adds) {
  const std::size_t lanes = hn::Lanes(kFloats);
  const auto left_row = [&](std::size_t offset) ONMT_INLINE_LAMBDA {
    return left.data + (std::min(row + offset, left.rows - 1) * left.row_stride);
  };
  const float* left0 = left_row(0);
  const float* left1 = left_row(1);
  const float* left2 = left_row(2);
  const float* left3 = left_row(3);
  // NOLINTBEGIN(readability-isolate-declaration): they are one tile of sums, held in registers.
  Floats low0 = splat(0), low1 = low0, low2 = low0, low3 = low0;
  Floats high0 = low0, high1 = low0, high2 = low0, high3 = low0;
  // NOLINTEND(readability-isolate-declaration)
  const float* from = right.row(0) + column;
  const std::size_t end = left.depth * left.depth_stride;
  for (std::size_t at = 0; at != end; at += left.depth_stride, from += right.stride()) {
    const Floats right_low = hn::Load(kFloats, from);
    const Floats right_high = kIsWide ? hn::Load(kFloats, from + lanes) : right_low;
    const auto accumulate = [&](float factor, Floats& low, Floats& high) ONMT_INLINE_LAMBDA {
      low = hn::MulAdd(splat(factor), right_low, low);
      if constexpr (kIsWide) high = hn::MulAdd(splat(factor), right_high, high);
    };
    accumulate(left0[at], low0, high0);
    accumulate(left1[at], low1, high1);
    accumulate(left2[at], low2, high2);
    accumulate(left3[at], low3, high3);
  }
  const auto put = [&](Floats sum, float* to) ONMT_INLINE_LAMBDA {
    hn::Store(adds ? hn::Add(sum, hn::Load(kFloats, to)) : sum, kFloats, to);
  };
  const auto finish = [&](std::size_t offset, Floats low, Floats high) ONMT_INLINE_LAMBDA {
    if (row + offset >= left.rows) return;
    put(low, result.row(row + offset) + column);
    if constexpr (kIsWide) put(high, result.row(row + offset) + column + lanes);
  };
  finish(0, low0, high0);
  finish(1, low1, high1);
  finish(2, low2, high2);
  finish(3, low3, high3);
}

HWY_NOINLINE inline void multiply_into(Tile& result, const LeftFactor& left, const Tile& right,
                                       bool adds) {
  const std::size_t lanes = hn::Lanes(kFloats);
  for (std::size_t column = 0; column < result.stride(); column += 2 * lanes) {
    for (std::size_t row = 0; row < left.rows; row += 4) {
      if (column + lanes < result.stride()) {
        multiply_patch<true>(result, left, right, row, column, adds);
      } else {
        multiply_patch<false>(result, left, right, row, column, adds);
      }
    }
  }
}

HWY_INLINE LeftFactor as_factor(const Tile& left) {
  return {.data = left.row(0),
          .rows = left.rows(),
          .depth = left.columns(),
          .row_stride = left.stride(),
          .depth_stride = 1};
}

// result = left x right[0 : left.columns, 0 : columns].
HWY_INLINE void multiply(Tile& result, const Tile& left, const Tile& right, std::size_t columns) {
  result.reshape(left.rows(), columns);
  multiply_into(result, as_factor(left), right, /*adds=*/false);
}

// result[0 : left.columns] += transpose(left) x right.
HWY_INLINE void add_transposed_product(Tile& result, const Tile& left, const Tile& right) {
  multiply_into(result,
                {.data = left.row(0),
                 .rows = left.columns(),
                 .depth = left.rows(),
                 .row_stride = 1,
                 .depth_stride = left.stride()},
                right, /*adds=*/true);
}

}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
