// Training's gemm on one thread. The operands are cut into blocks that fit the cache, and each
// block of the result into tiles that fit the registers. Included once per instruction set.
#if defined(ONMT_OPS_CPU_BLOCKED_GEMM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ONMT_OPS_CPU_BLOCKED_GEMM_INL_H
#undef ONMT_OPS_CPU_BLOCKED_GEMM_INL_H
#else
#define ONMT_OPS_CPU_BLOCKED_GEMM_INL_H
#endif

#include <algorithm>
#include <memory>
#include <optional>

#include "onmt/ops/cpu/gemm/gemm_kernels.h"
#include "onmt/ops/cpu/gemm/int16_pack-inl.h"
#include "onmt/ops/cpu/kernels/gemm_pack-inl.h"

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
  Prefetcher* ahead;
  Matrix earlier;  // fp32 sums of the blocks before; optional.
  Matrix to;
  const RowTransform* transform;  // Optional.
};

// The sums of products of packed operands, in fp32.
template <class Element, std::size_t kRows, std::size_t kVectors>
HWY_INLINE Sums<kRows, kVectors> sums_of_products(LeftWords left, RightWords right,
                                                  std::size_t depth, Prefetcher* ahead = nullptr) {
  if constexpr (std::is_integral_v<Element>) {
    const std::size_t words = int16_words(depth);
    // Not const: GCC would then keep the sums in memory.
    auto integers = gemm_inner_loop<Element, kRows, kVectors>(left, right, 2 * words, ahead);
    Sums<kRows, kVectors> sums;
    unrolled<kRows * kVectors>([&](std::size_t at) ONMT_INLINE_LAMBDA {
      float of_row = 0;
      std::memcpy(&of_row, left.first + (at / kVectors * left.row_step) + (words * left.depth_step),
                  sizeof(of_row));
      const Words of_columns =
          hn::Load(kWords, right.first + (words * right.depth_step) + (at % kVectors * kLanes));
      sums[at] = hn::Mul(hn::Mul(hn::ConvertTo(kFloats, integers[at]), splat(of_row)),
                         hn::BitCast(kFloats, of_columns));
    });
    return sums;
  } else {
    return gemm_inner_loop<Element, kRows, kVectors>(left, right, depth, ahead);
  }
}

// kRows rows by one panel, summed and transformed in registers. Unless kIsWhole, the result ends
// within the panel.
template <class Element, std::size_t kRows, bool kIsWhole>
class GemmTile {
 public:
  static HWY_NOINLINE void run(const TileWork& work, const std::byte* left, const Word* panel,
                               std::size_t row, std::size_t column) {
    GemmTile tile(row, column, work.to.columns);
    tile.prefetch_rows(work.to);
    if (work.transform != nullptr) {
      tile.prefetch_rows(work.transform->gate);
      tile.prefetch_rows(work.transform->residual);
    }
    tile.sums_ = sums_of_products<Element, kRows, kTileVectors>(
        {.first = left, .row_step = work.left_row_step, .depth_step = work.left_depth_step},
        {.first = panel, .depth_step = kPanelWidth}, work.depth, work.ahead);
    tile.add(work.earlier);
    if (work.transform != nullptr) tile.apply(*work.transform);
    tile.with_rows(work.to,
                   [](Floats& sum, Row to, Span span) ONMT_INLINE_LAMBDA { store(sum, to, span); });
  }

 private:
  HWY_INLINE GemmTile(std::size_t row, std::size_t column, std::size_t columns)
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
    if (std::is_same_v<Element, hwy::bfloat16_t> && matrix.start.is_bf16) {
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
template <class Element, std::size_t kRows = kTileRows>
HWY_INLINE void multiply_strip(const TileWork& work, const std::byte* left, const Panels& right,
                               RowRange rows, RowRange columns) {
  if (rows.count >= kRows) {
    const Word* panel = right.words;
    for (std::size_t column = columns.begin; column < columns.end(); column += kPanelWidth) {
      if (column + kPanelWidth <= columns.end()) {
        GemmTile<Element, kRows, true>::run(work, left, panel, rows.begin, column);
      } else {
        GemmTile<Element, kRows, false>::run(work, left, panel, rows.begin, column);
      }
      panel += kPanelWidth * right.depth;
    }
    left += kRows * work.left_row_step;
    rows = {.begin = rows.begin + kRows, .count = rows.count - kRows};
  }
  if constexpr (kRows > 1) {
    constexpr std::size_t kFewer = kRows > 2 ? kRows - 2 : 1;
    if (rows.count > 0) multiply_strip<Element, kFewer>(work, left, right, rows, columns);
  }
}

// A block of the right operand stays in the L2 cache, beside one of a transposed left operand.
inline constexpr std::size_t kRightWords = (kLanes >= 16 ? 96 : 48) << 10;
inline constexpr std::size_t kDeepestBlock = kRightWords / kPanelWidth;
inline constexpr std::size_t kUsualDepth = 256;
static_assert(2 * kUsualDepth <= kLongestLine);
inline constexpr std::size_t kLeftRows = 192;
// A multiple of both kTileRows and the lanes of a vector.
inline constexpr std::size_t kLeftPanelWidth = 3 * kLanes;
// A bf16 result cannot hold the fp32 sums between blocks of the depth, so they wait in a buffer of
// this many rows.
inline constexpr std::size_t kWaitingRows = 512;

// Each thread's buffers, of under 2 MiB. They come from the heap and not from the tensors' pool, so
// that a pass takes the same tensor memory on every processor.
struct PackBuffers {
  HWY_ALIGN std::array<Word, kRightWords> right;
  HWY_ALIGN std::array<Word, kLeftRows * kLineWords> left;
  HWY_ALIGN std::array<float, kWaitingRows*(kRightWords / kUsualDepth)> waiting;
};

inline PackBuffers& pack_buffers() {
  thread_local const auto kept = std::make_unique_for_overwrite<PackBuffers>();
  return *kept;
}

// A range cut into parts of about equal size: at most `most`, which `multiple` divides.
class Parts {
 public:
  Parts(RowRange all, std::size_t most, std::size_t multiple)
      : all_(all),
        size_(hwy::RoundUpTo(hwy::DivCeil(all.count, hwy::DivCeil(all.count, most)), multiple)) {}

  [[nodiscard]] std::size_t count() const { return hwy::DivCeil(all_.count, size_); }
  [[nodiscard]] RowRange operator[](std::size_t index) const {
    return {.begin = all_.begin + (index * size_),
            .count = std::min(size_, all_.count - (index * size_))};
  }

 private:
  RowRange all_;
  std::size_t size_;
};

struct Block {
  RowRange rows, columns, depth;
  std::size_t layer;  // Its number along the depth.
};

// Computes one thread's rectangle of the result, block by block.
template <class Element>
class BlockedGemm {
 public:
  BlockedGemm(const Matrix& result, const GemmOperand& left, const GemmOperand& right,
              const Epilogue& epilogue)
      : result_(result),
        left_(left),
        right_(right),
        epilogue_(epilogue),
        space_(pack_buffers()),
        depth_(left.is_transposed ? left.stored.rows : left.stored.columns) {
    const std::size_t words = hwy::RoundUpTo(hwy::DivCeil(depth_, kStep), kLanes);
    // The fp32 numbers of the next block of a transposed int16 operand must fit the cache too.
    const std::size_t usual = kIsInt16 && left.is_transposed ? kUsualDepth / 2 : kUsualDepth;
    const bool fits = words <= (left.is_transposed || kIsInt16 ? usual : kDeepestBlock);
    block_words_ = fits ? words : usual;
    panel_depth_ = block_words_ + (kIsInt16 ? kLanes : 0);
    waits_ = !fits && result.start.is_bf16;
  }

  void run(RowRange rows, RowRange columns) {
    const std::size_t most_columns = kRightWords / panel_depth_ / kPanelWidth * kPanelWidth;
    const Parts down(rows, waits_ ? kWaitingRows : rows.count, 1);
    const Parts across(columns, most_columns, kPanelWidth);
    const Parts deep({.count = depth_}, block_words_ * kStep, kLanes * kStep);
    const std::size_t blocks = down.count() * across.count() * deep.count();
    const auto block = [&](std::size_t index) -> std::optional<Block> {
      if (index == blocks) return std::nullopt;
      return Block{.rows = down[index / deep.count() / across.count()],
                   .columns = across[index / deep.count() % across.count()],
                   .depth = deep[index % deep.count()],
                   .layer = index % deep.count()};
    };
    for (std::size_t index = 0; const auto current = block(index); ++index)
      multiply_block(*current, block(index + 1));
  }

 private:
  static constexpr bool kIsBf16 = std::is_same_v<Element, hwy::bfloat16_t>;
  static constexpr bool kIsInt16 = std::is_integral_v<Element>;
  static constexpr std::size_t kStep = sizeof(Word) / sizeof(Element);

  HWY_NOINLINE static void pack(const Panels& panels, const Matrix& from, bool rows_follow_depth) {
    if (kIsInt16 && rows_follow_depth) {
      round_and_pack_rows(panels, from);
    } else if (kIsInt16) {
      round_and_pack_columns(panels, from);
    } else if (rows_follow_depth) {
      pack_rows<kIsBf16>(panels, from);
    } else {
      pack_columns<kIsBf16>(panels, from);
    }
  }

  [[nodiscard]] TileWork work_for(const Block& block) {
    Matrix sums = result_;
    if (waits_) {
      sums.stride = block.columns.count;
      sums.start = {.data = space_.waiting.data() - (block.rows.begin * sums.stride) -
                            block.columns.begin};
    }
    const bool is_last = block.depth.end() == depth_;
    const std::size_t row_step =
        kIsInt16 ? kLineWords * sizeof(Word) : words_of(left_.stored).row_step;
    return {.depth = block.depth.count,
            .left_row_step = left_.is_transposed ? sizeof(Word) : row_step,
            .left_depth_step = (left_.is_transposed ? kLeftPanelWidth : 1) * sizeof(Word),
            .ahead = &ahead_,
            .earlier = epilogue_.adds || block.depth.begin > 0 ? sums : Matrix{},
            .to = is_last ? result_ : sums,
            .transform = is_last && epilogue_.transform.acts() ? &epilogue_.transform : nullptr};
  }

  [[nodiscard]] Matrix right_of(const Block& block) const {
    return right_.is_transposed ? right_.stored.part(block.columns, block.depth)
                                : right_.stored.part(block.depth, block.columns);
  }

  [[nodiscard]] bool is_packed() const { return right_.kept != nullptr && right_.kept->are_filled; }

  // Kept panels lie layer by layer, so their places do not depend on the threads' rectangles.
  [[nodiscard]] Panels panels_of(const Block& block) const {
    Word* words = space_.right.data();
    if (right_.kept != nullptr) {
      const std::size_t layer_columns = hwy::RoundUpTo(result_.columns, kPanelWidth);
      words = static_cast<Word*>(right_.kept->room) +
              (((block.layer * layer_columns) + block.columns.begin) * panel_depth_);
    }
    return {.words = words, .width = kPanelWidth, .depth = panel_depth_};
  }

  // What a block reads of the right operand: the stored elements, or its kept panels.
  [[nodiscard]] Matrix read_for(const Block& block) const {
    if (!is_packed()) return right_of(block);
    return {.start = {.data = panels_of(block).words},
            .rows = 1,
            .columns = block.columns.count * panel_depth_};
  }

  static Parts left_parts(const Block& block) { return {block.rows, kLeftRows, kLeftPanelWidth}; }

  HWY_NOINLINE void multiply_block(const Block& block, const std::optional<Block>& next) {
    const Panels right = panels_of(block);
    if (!is_packed()) pack(right, right_of(block), !right_.is_transposed);
    const TileWork work = work_for(block);
    if (kIsInt16 && !left_.is_transposed) {
      round_and_multiply_strips(work, block, right);
      return;
    }
    if (!left_.is_transposed) {
      // With many rows the next block is not prefetched: packing is then a small share of the time,
      // and the block would be evicted before its turn.
      ahead_.aim_at(next && block.rows.count <= kWaitingRows ? read_for(*next) : Matrix{}, {});
      multiply_strips(work, words_of(left_.stored.part(block.rows, block.depth)).first, right,
                      block.rows, block.columns);
      return;
    }
    const Panels left{.words = space_.left.data(), .width = kLeftPanelWidth, .depth = panel_depth_};
    const Parts parts = left_parts(block);
    for (std::size_t index = 0; index < parts.count(); ++index) {
      const RowRange rows = parts[index];
      pack(left, left_.stored.part(block.depth, rows), /*rows_follow_depth=*/true);
      if (epilogue_.left_sums.exists() && block.columns.begin == 0)
        add_left_sums(left, rows, block.depth);
      if (index + 1 < parts.count()) {
        ahead_.aim_at(left_.stored.part(block.depth, parts[index + 1]), {});
      } else if (next) {
        ahead_.aim_at(right_of(*next), left_.stored.part(next->depth, left_parts(*next)[0]));
      }
      for (std::size_t row = 0; row < rows.count; row += kLeftPanelWidth) {
        multiply_strips(
            work, reinterpret_cast<const std::byte*>(left.at(row)), right,
            {.begin = rows.begin + row, .count = std::min(kLeftPanelWidth, rows.count - row)},
            block.columns);
      }
    }
  }

  static void multiply_strips(const TileWork& work, const std::byte* left, const Panels& right,
                              RowRange rows, RowRange columns) {
    for (std::size_t row = rows.begin; row < rows.end(); row += kTileRows) {
      multiply_strip<Element>(work, left, right,
                              {.begin = row, .count = std::min(kTileRows, rows.end() - row)},
                              columns);
      left += kTileRows * work.left_row_step;
    }
  }

  // The left operand is rounded a strip at a time, which then stays in the L1 cache.
  void round_and_multiply_strips(const TileWork& work, const Block& block, const Panels& right) {
    const auto strip = [&](std::size_t row) {
      const std::size_t end = block.rows.end();
      return RowRange{.begin = row, .count = std::min(row + kTileRows, end) - std::min(row, end)};
    };
    for (std::size_t row = block.rows.begin; row < block.rows.end(); row += kTileRows) {
      round_rows(space_.left.data(), left_.stored.part(strip(row), block.depth));
      ahead_.aim_at(left_.stored.part(strip(row + kTileRows), block.depth), {});
      multiply_strip<Element>(work, reinterpret_cast<const std::byte*>(space_.left.data()), right,
                              strip(row), block.columns);
    }
  }

  void add_left_sums(const Panels& left, RowRange rows, RowRange depth) const {
    // A line of ones. In int16 it ends with its scale.
    std::array<Word, kLineWords> ones{};
    constexpr Word kRealOnes = kIsBf16 ? 0x3f803f80 : 0x3f800000;
    ones.fill(kIsInt16 ? 0x00010001 : kRealOnes);
    if (kIsInt16) ones[int16_words(depth.count)] = std::bit_cast<Word>(1.0F);
    float* sums = static_cast<float*>(epilogue_.left_sums.start.data) + rows.begin;
    for (std::size_t row = 0; row < rows.count; row += kLeftPanelWidth) {
      const auto totals = sums_of_products<Element, 1, kLeftPanelWidth / kLanes>(
          {.first = reinterpret_cast<const std::byte*>(ones.data()), .depth_step = sizeof(Word)},
          {.first = left.at(row), .depth_step = left.width}, depth.count);
      for_each_span(std::min(kLeftPanelWidth, rows.count - row), [&](Span span) ONMT_INLINE_LAMBDA {
        store(hn::Add(totals[span.at / kLanes], load(sums + row, span)), sums + row, span);
      });
    }
  }

  const Matrix& result_;
  const GemmOperand& left_;
  const GemmOperand& right_;
  const Epilogue& epilogue_;
  PackBuffers& space_;
  std::size_t depth_;
  std::size_t block_words_;  // The depth of a block.
  std::size_t panel_depth_;  // That, and room for the scales of int16.
  bool waits_;
  Prefetcher ahead_;
};

}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
