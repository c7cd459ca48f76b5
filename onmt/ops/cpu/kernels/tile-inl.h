// Small fp32 matrices in cache, and their products, for the attention kernel.
// Included once per instruction set.
#if defined(ONMT_OPS_CPU_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ONMT_OPS_CPU_TILE_INL_H
#undef ONMT_OPS_CPU_TILE_INL_H
#else
#define ONMT_OPS_CPU_TILE_INL_H
#endif

#include <algorithm>

#include "onmt/ops/cpu/kernels/gemm_pack-inl.h"
#include "onmt/runtime/allocator.h"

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

  HWY_INLINE void read(Matrix from) {
    reshape(from.rows, from.columns);
    float* to = row(0);
    const std::size_t stride = stride_;
    for (std::size_t index = 0; index < from.rows; ++index, to += stride) {
      const Row source = from.row(index);
      for_each_span(from.columns, [&](Span span) ONMT_INLINE_LAMBDA {
        hn::Store(load(source, span), kFloats, to + span.at);
      });
    }
  }

  HWY_INLINE void write(Matrix to) const {
    const float* from = row(0);
    const std::size_t stride = stride_;
    const std::size_t columns = columns_;
    for (std::size_t index = 0, rows = rows_; index < rows; ++index, from += stride) {
      const Row destination = to.row(index);
      for_each_span(columns, [&](Span span) ONMT_INLINE_LAMBDA {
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
  [[nodiscard]] HWY_INLINE float* data() const { return storage_.data(); }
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

// The left operand of a product: a tile, a tile read as its transpose, or a part of a matrix.
struct LeftOperand {
  LeftWords words;
  std::size_t rows;
  std::size_t depth;  // In elements.
};

HWY_INLINE LeftOperand as_operand(const Tile& tile) {
  return {.words = words_of({.start = {.data = tile.data()}, .stride = tile.stride()}),
          .rows = tile.rows(),
          .depth = tile.columns()};
}

HWY_INLINE LeftOperand transposed(const Tile& tile) {
  LeftOperand operand = as_operand(tile);
  std::swap(operand.words.row_step, operand.words.depth_step);
  std::swap(operand.rows, operand.depth);
  return operand;
}

// Computes kVectors vectors of each row of a product, from `to` on. It takes as many rows at once
// as the registers hold.
template <bool kIsBf16, std::size_t kVectors,
          std::size_t kRows = (kLanes >= 16 ? 16 : 8) / (kVectors > 1 ? kVectors : 2)>
HWY_INLINE void multiply_columns(float* to, std::size_t stride, LeftOperand left, RightWords right,
                                 bool adds) {
  for (; left.rows >= kRows; left.rows -= kRows, left.words.first += kRows * left.words.row_step) {
    Sums<kRows, kVectors> sums =
        gemm_inner_loop<Real<kIsBf16>, kRows, kVectors>(left.words, right, left.depth);
    unrolled<kRows>([&](std::size_t row) ONMT_INLINE_LAMBDA {
      unrolled<kVectors>([&](std::size_t vector) ONMT_INLINE_LAMBDA {
        Floats& sum = sums[(row * kVectors) + vector];
        if (adds) sum = hn::Add(sum, hn::Load(kFloats, to + (vector * kLanes)));
        hn::Store(sum, kFloats, to + (vector * kLanes));
      });
      to += stride;
    });
  }
  if constexpr (kRows > 1)
    multiply_columns<kIsBf16, kVectors, kRows / 2>(to, stride, left, right, adds);
}

HWY_NOINLINE inline void multiply_into(Tile& result, const LeftOperand& left, const Tile& right,
                                       bool adds) {
  const std::size_t stride = result.stride();
  for (std::size_t column = 0; column < stride; column += 2 * kLanes) {
    const RightWords words{.first = reinterpret_cast<const Word*>(right.row(0) + column),
                           .depth_step = right.stride()};
    if (column + kLanes < stride) {
      multiply_columns<false, 2>(result.row(0) + column, stride, left, words, adds);
    } else {
      multiply_columns<false, 1>(result.row(0) + column, stride, left, words, adds);
    }
  }
}

// result = left x right[0 : left.depth].
HWY_INLINE void multiply(Tile& result, const LeftOperand& left, const Tile& right) {
  result.reshape(left.rows, right.columns());
  multiply_into(result, left, right, /*adds=*/false);
}

// result[0 : left.rows] += left x right.
HWY_INLINE void add_product(Tile& result, const LeftOperand& left, const Tile& right) {
  multiply_into(result, left, right, /*adds=*/true);
}

// result = left x transpose(right), in their own type. The padding becomes 0.
HWY_NOINLINE inline void multiply_rows(Tile& result, const Matrix& left, const Matrix& right,
                                       Tile& scratch) {
  result.reshape(left.rows, right.rows);
  scratch.reshape(hwy::RoundUpTo(left.columns, kLanes), kLanes);
  const Panels packed{
      .words = reinterpret_cast<Word*>(scratch.data()), .width = kLanes, .depth = scratch.rows()};
  const LeftOperand operand{.words = words_of(left), .rows = left.rows, .depth = left.columns};
  const auto run = [&]<bool kIsBf16>(std::size_t row) ONMT_INLINE_LAMBDA {
    pack_columns<kIsBf16>(packed,
                          right.part({.begin = row, .count = std::min(kLanes, right.rows - row)},
                                     {.count = right.columns}));
    multiply_columns<kIsBf16, 1>(result.row(0) + row, result.stride(), operand,
                                 {.first = packed.words, .depth_step = kLanes}, /*adds=*/false);
  };
  for (std::size_t row = 0; row < right.rows; row += kLanes) {
    if (left.start.is_bf16) {
      run.template operator()<true>(row);
    } else {
      run.template operator()<false>(row);
    }
  }
}

}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
