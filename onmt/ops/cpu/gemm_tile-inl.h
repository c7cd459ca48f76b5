// The innermost part of a product: a few rows by one panel, in registers. Included once per
// instruction set.
#if defined(ONMT_OPS_CPU_PRODUCT_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ONMT_OPS_CPU_PRODUCT_TILE_INL_H
#undef ONMT_OPS_CPU_PRODUCT_TILE_INL_H
#else
#define ONMT_OPS_CPU_PRODUCT_TILE_INL_H
#endif

#include "onmt/ops/cpu/row_kernels.h"
#include "onmt/ops/cpu/gemm_pack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {

// The sums take three quarters of the registers.
inline constexpr std::size_t kTileRows = 6;
inline constexpr std::size_t kTileVectors = kLanes >= 16 ? 4 : 2;
inline constexpr std::size_t kPanelWidth = kTileVectors * kLanes;

// One block of a product's depth. The matrices are addressed by the result's rows and columns.
struct TileWork {
  std::size_t depth;  // In elements.
  std::size_t left_row_step;
  std::size_t left_depth_step;
  Lookahead* ahead;
  Matrix earlier;  // fp32 sums of the blocks before; optional.
  Matrix to;
  const RowTransform* transform;  // Optional.
};

template <bool kIsBf16, std::size_t kRows, bool kIsWhole>
class ProductTile {
 public:
  static HWY_NOINLINE void run(const TileWork& work, const std::byte* left, const Word* panel,
                               std::size_t row, std::size_t column) {
    ProductTile tile(row, column, work.to.columns);
    tile.prefetch_rows(work.to);
    if (work.transform != nullptr) {
      tile.prefetch_rows(work.transform->gate);
      tile.prefetch_rows(work.transform->residual);
    }
    tile.sums_ = multiply_words<Real<kIsBf16>, kRows, kTileVectors>(
        {.first = left, .row_step = work.left_row_step, .depth_step = work.left_depth_step},
        {.first = panel, .depth_step = kPanelWidth}, work.depth, work.ahead);
    tile.add(work.earlier);
    if (work.transform != nullptr) tile.apply(*work.transform);
    tile.with_rows(work.to,
                   [](Floats& sum, Row to, Span span) ONMT_INLINE_LAMBDA { store(sum, to, span); });
  }

 private:
  HWY_INLINE ProductTile(std::size_t row, std::size_t column, std::size_t columns)
      : row_(row), column_(column), columns_(columns - column) {}

  template <class Body>
  HWY_INLINE void for_each_sum(const Body& body) {
    unrolled<kRows * kTileVectors>([&](std::size_t at) ONMT_INLINE_LAMBDA { body(sums_[at]); });
  }

  // Spans start at the tile's first column.
  template <class Body>
  HWY_INLINE void along_row(std::size_t row, const Body& body) {
    unrolled<kTileVectors>([&](std::size_t vector) ONMT_INLINE_LAMBDA {
      const std::size_t at = vector * kLanes;
      if (!kIsWhole && at >= columns_) return;
      body(sums_[(row * kTileVectors) + vector],
           Span{.at = at, .count = kIsWhole ? kLanes : std::min(kLanes, columns_ - at)});
    });
  }

  // Calls body(sum, the matrix's row, span). The branch on the matrix's type is taken once.
  template <class Body>
  HWY_INLINE void with_rows(const Matrix& matrix, const Body& body) {
    const auto with_type = [&, stride = matrix.stride](Row start) ONMT_INLINE_LAMBDA {
      unrolled<kRows>([&](std::size_t row) ONMT_INLINE_LAMBDA {
        const Row elements = start.from(((row_ + row) * stride) + column_);
        along_row(row,
                  [&](Floats& sum, Span span) ONMT_INLINE_LAMBDA { body(sum, elements, span); });
      });
    };
    if (kIsBf16 && matrix.start.is_bf16) {
      with_type({.data = matrix.start.data, .is_bf16 = true});
    } else {
      with_type({.data = matrix.start.data, .is_bf16 = false});
    }
  }

  HWY_INLINE void prefetch_rows(const Matrix& matrix) const {
    if (matrix.exists())
      prefetch(
          matrix.part({.begin = row_, .count = kRows}, {.begin = column_, .count = kPanelWidth}));
  }

  HWY_INLINE void add(const Matrix& matrix) {
    if (!matrix.exists()) return;
    with_rows({.start = {.data = matrix.start.data}, .stride = matrix.stride},
              [](Floats& sum, Row from, Span span)
                  ONMT_INLINE_LAMBDA { sum = hn::Add(sum, load(from, span)); });
  }

  HWY_INLINE void apply(const RowTransform& transform) {
    add({.start = transform.bias.start});
    if (transform.relu) for_each_sum([](Floats& sum) ONMT_INLINE_LAMBDA { sum = relu(sum); });
    if (transform.dropout.is_active()) {
      unrolled<kRows>([&](std::size_t row) ONMT_INLINE_LAMBDA {
        const DropoutMask dropout(transform.dropout, row_ + row);
        along_row(row, [&](Floats& sum, Span span)
                           ONMT_INLINE_LAMBDA { sum = dropout.apply(sum, column_ + span.at); });
      });
    }
    if (transform.gate.exists()) {
      with_rows(transform.gate, [&](Floats& sum, Row gate, Span span) ONMT_INLINE_LAMBDA {
        sum = gated(sum, load(gate, span), transform.gate_scale);
      });
    }
    add(transform.residual);
  }

  Sums<kRows, kTileVectors> sums_;
  std::size_t row_;
  std::size_t column_;
  std::size_t columns_;  // From the tile's first to the result's last.
};

// Up to kTileRows rows, by the panels that cover `columns` columns from `column` on.
template <bool kIsBf16, std::size_t kRows = kTileRows>
HWY_INLINE void multiply_strip(const TileWork& work, const std::byte* left, const Panels& right,
                               RowRange rows, RowRange columns) {
  if (rows.count >= kRows) {
    const Word* panel = right.words;
    for (std::size_t column = columns.begin; column < columns.end(); column += kPanelWidth) {
      if (column + kPanelWidth <= columns.end()) {
        ProductTile<kIsBf16, kRows, true>::run(work, left, panel, rows.begin, column);
      } else {
        ProductTile<kIsBf16, kRows, false>::run(work, left, panel, rows.begin, column);
      }
      panel += kPanelWidth * right.depth;
    }
    left += kRows * work.left_row_step;
    rows = {.begin = rows.begin + kRows, .count = rows.count - kRows};
  }
  if constexpr (kRows > 1) {
    constexpr std::size_t kFewer = kRows > 2 ? kRows - 2 : 1;
    if (rows.count > 0) multiply_strip<kIsBf16, kFewer>(work, left, right, rows, columns);
  }
}

}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
