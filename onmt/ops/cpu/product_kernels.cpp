#include "onmt/ops/cpu/product_kernels.h"

#include <algorithm>
#include <memory>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onmt/ops/cpu/product_kernels.cpp"
#include <hwy/foreach_target.h>

#include "onmt/ops/cpu/product_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {
namespace {

// A block of the right factor stays in the second cache, beside one of a transposed left factor.
constexpr std::size_t kRightWords = (kLanes >= 16 ? 96 : 48) << 10;
constexpr std::size_t kDeepestBlock = kRightWords / kPanelWidth;
constexpr std::size_t kUsualDepth = 256;
constexpr std::size_t kLeftRows = 192;
// Whole tiles and whole vectors.
constexpr std::size_t kLeftPanelWidth = 3 * kLanes;
// Rows whose sums wait for the next block of the depth, if the result cannot hold them.
constexpr std::size_t kWaitingRows = 512;

// Under 2 MiB a thread, from the heap, so that a pass takes the same tensor memory everywhere.
struct Workspace {
  HWY_ALIGN std::array<Word, kRightWords> right;
  HWY_ALIGN std::array<Word, kLeftRows * kUsualDepth> left;
  HWY_ALIGN std::array<float, kWaitingRows*(kRightWords / kUsualDepth)> waiting;
};

Workspace& workspace() {
  thread_local const auto kept = std::make_unique_for_overwrite<Workspace>();
  return *kept;
}

// Calls body(range) on parts of about equal size: at most `most`, which `multiple` divides.
template <class Body>
HWY_INLINE void for_each_block(RowRange all, std::size_t most, std::size_t multiple,
                               const Body& body) {
  const std::size_t size =
      hwy::RoundUpTo(hwy::DivCeil(all.count, hwy::DivCeil(all.count, most)), multiple);
  for (std::size_t begin = all.begin; begin < all.end(); begin += size)
    body(RowRange{.begin = begin, .count = std::min(size, all.end() - begin)});
}

// One thread's rectangle of the result.
template <bool kIsBf16>
class BlockedProduct {
 public:
  BlockedProduct(const Matrix& result, const Factor& left, const Factor& right,
                 const Epilogue& epilogue)
      : result_(result),
        left_(left),
        right_(right),
        epilogue_(epilogue),
        space_(workspace()),
        depth_(left.is_transposed ? left.stored.rows : left.stored.columns) {
    const std::size_t words = hwy::RoundUpTo(hwy::DivCeil(depth_, kStep), kLanes);
    const bool fits = words <= (left.is_transposed ? kUsualDepth : kDeepestBlock);
    block_words_ = fits ? words : kUsualDepth;
    waits_ = !fits && result.start.is_bf16;
  }

  void run(RowRange rows, RowRange columns) {
    const std::size_t most_columns = kRightWords / block_words_ / kPanelWidth * kPanelWidth;
    for_each_block(rows, waits_ ? kWaitingRows : rows.count, 1, [&](RowRange some_rows) {
      for_each_block(columns, most_columns, kPanelWidth, [&](RowRange some_columns) {
        for_each_block({.count = depth_}, block_words_ * kStep, kLanes * kStep,
                       [&](RowRange depth) { multiply_block(some_rows, some_columns, depth); });
      });
    });
  }

 private:
  static constexpr std::size_t kStep = kPerWord<kIsBf16>;

  HWY_NOINLINE static void pack(const Panels& panels, const Matrix& from, bool rows_follow_depth) {
    if (rows_follow_depth) {
      pack_rows<kIsBf16>(panels, from);
    } else {
      pack_columns<kIsBf16>(panels, from);
    }
  }

  [[nodiscard]] TileWork work_for(RowRange rows, RowRange columns, RowRange depth) const {
    Matrix sums = result_;
    if (waits_) {
      sums.stride = columns.count;
      sums.start = {.data = space_.waiting.data() - (rows.begin * sums.stride) - columns.begin};
    }
    const bool is_last = depth.end() == depth_;
    return {.depth = depth.count,
            .earlier = epilogue_.adds || depth.begin > 0 ? sums : Matrix{},
            .to = is_last ? result_ : sums,
            .transform = is_last && epilogue_.transform.acts() ? &epilogue_.transform : nullptr};
  }

  HWY_NOINLINE void multiply_block(RowRange rows, RowRange columns, RowRange depth) {
    const Panels right{.words = space_.right.data(), .width = kPanelWidth, .depth = block_words_};
    pack(right,
         right_.is_transposed ? right_.stored.part(columns, depth)
                              : right_.stored.part(depth, columns),
         !right_.is_transposed);
    const TileWork work = work_for(rows, columns, depth);
    if (!left_.is_transposed) {
      multiply_strips(work, words_of(left_.stored.part(rows, depth)), right, rows, columns);
      return;
    }
    const Panels left{.words = space_.left.data(), .width = kLeftPanelWidth, .depth = block_words_};
    for_each_block(rows, kLeftRows, kLeftPanelWidth, [&](RowRange block) ONMT_INLINE_LAMBDA {
      pack(left, left_.stored.part(depth, block), /*rows_follow_depth=*/true);
      if (epilogue_.left_sums.exists() && columns.begin == 0) add_left_sums(left, block, depth);
      for (std::size_t row = 0; row < block.count; row += kLeftPanelWidth) {
        multiply_strips(
            work,
            {.first = reinterpret_cast<const std::byte*>(left.at(row)),
             .row_step = sizeof(Word),
             .depth_step = kLeftPanelWidth * sizeof(Word)},
            right,
            {.begin = block.begin + row, .count = std::min(kLeftPanelWidth, block.count - row)},
            columns);
      }
    });
  }

  static void multiply_strips(const TileWork& work, LeftWords left, const Panels& right,
                              RowRange rows, RowRange columns) {
    for (std::size_t row = rows.begin; row < rows.end(); row += kTileRows) {
      multiply_strip<kIsBf16>(work, left, right,
                              {.begin = row, .count = std::min(kTileRows, rows.end() - row)},
                              columns);
      left.first += kTileRows * left.row_step;
    }
  }

  void add_left_sums(const Panels& left, RowRange rows, RowRange depth) const {
    const Word ones = kIsBf16 ? 0x3f803f80 : 0x3f800000;
    float* sums = static_cast<float*>(epilogue_.left_sums.start.data) + rows.begin;
    for (std::size_t row = 0; row < rows.count; row += kLeftPanelWidth) {
      const auto totals = multiply_words<kIsBf16, 1, kLeftPanelWidth / kLanes>(
          {.first = reinterpret_cast<const std::byte*>(&ones)},
          {.first = left.at(row), .depth_step = left.width}, depth.count);
      for_each_span(std::min(kLeftPanelWidth, rows.count - row), [&](Span span) ONMT_INLINE_LAMBDA {
        store(hn::Add(totals[span.at / kLanes], load(sums + row, span)), sums + row, span);
      });
    }
  }

  const Matrix& result_;
  const Factor& left_;
  const Factor& right_;
  const Epilogue& epilogue_;
  Workspace& space_;
  std::size_t depth_;
  std::size_t block_words_;  // Of the depth.
  bool waits_;
};

void multiply_rectangle(const Matrix& result, const Factor& left, const Factor& right,
                        const Epilogue& epilogue, RowRange rows, RowRange columns) {
  if (left.stored.start.is_bf16) {
    BlockedProduct<true>(result, left, right, epilogue).run(rows, columns);
  } else {
    BlockedProduct<false>(result, left, right, epilogue).run(rows, columns);
  }
}

bool has_bf16() {
  return HWY_NATIVE_DOT_BF16 && HWY_ARCH_X86;
}

}  // namespace
}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onmt::ops::cpu {

HWY_EXPORT(multiply_rectangle);
HWY_EXPORT(has_bf16);

void multiply_part(const Matrix& result, const Factor& left, const Factor& right,
                   const Epilogue& epilogue, RowRange rows, RowRange columns) {
  HWY_DYNAMIC_DISPATCH(multiply_rectangle)(result, left, right, epilogue, rows, columns);
}

bool kernel_has_bf16() {
  return HWY_DYNAMIC_DISPATCH(has_bf16)();
}

}  // namespace onmt::ops::cpu
#endif
