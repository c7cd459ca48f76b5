#include "onmt/ops/cpu/gemm_kernels.h"

#include <algorithm>
#include <memory>
#include <optional>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onmt/ops/cpu/gemm_kernels.cpp"
#include <hwy/foreach_target.h>

#include "onmt/ops/cpu/gemm_tile-inl.h"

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
struct PackingRoom {
  HWY_ALIGN std::array<Word, kRightWords> right;
  HWY_ALIGN std::array<Word, kLeftRows * kUsualDepth> left;
  HWY_ALIGN std::array<float, kWaitingRows*(kRightWords / kUsualDepth)> waiting;
};

PackingRoom& packing_room() {
  thread_local const auto kept = std::make_unique_for_overwrite<PackingRoom>();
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
};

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
        space_(packing_room()),
        depth_(left.is_transposed ? left.stored.rows : left.stored.columns) {
    const std::size_t words = hwy::RoundUpTo(hwy::DivCeil(depth_, kStep), kLanes);
    const bool fits = words <= (left.is_transposed ? kUsualDepth : kDeepestBlock);
    block_words_ = fits ? words : kUsualDepth;
    waits_ = !fits && result.start.is_bf16;
  }

  void run(RowRange rows, RowRange columns) {
    const std::size_t most_columns = kRightWords / block_words_ / kPanelWidth * kPanelWidth;
    const Parts down(rows, waits_ ? kWaitingRows : rows.count, 1);
    const Parts across(columns, most_columns, kPanelWidth);
    const Parts deep({.count = depth_}, block_words_ * kStep, kLanes * kStep);
    const std::size_t blocks = down.count() * across.count() * deep.count();
    const auto block = [&](std::size_t index) -> std::optional<Block> {
      if (index == blocks) return std::nullopt;
      return Block{.rows = down[index / deep.count() / across.count()],
                   .columns = across[index / deep.count() % across.count()],
                   .depth = deep[index % deep.count()]};
    };
    for (std::size_t index = 0; const auto current = block(index); ++index)
      multiply_block(*current, block(index + 1));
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

  [[nodiscard]] TileWork work_for(const Block& block) {
    Matrix sums = result_;
    if (waits_) {
      sums.stride = block.columns.count;
      sums.start = {.data = space_.waiting.data() - (block.rows.begin * sums.stride) -
                            block.columns.begin};
    }
    const bool is_last = block.depth.end() == depth_;
    return {.depth = block.depth.count,
            .left_row_step = left_.is_transposed ? sizeof(Word) : words_of(left_.stored).row_step,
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

  static Parts left_parts(const Block& block) { return {block.rows, kLeftRows, kLeftPanelWidth}; }

  HWY_NOINLINE void multiply_block(const Block& block, const std::optional<Block>& next) {
    const Panels right{.words = space_.right.data(), .width = kPanelWidth, .depth = block_words_};
    pack(right, right_of(block), !right_.is_transposed);
    const TileWork work = work_for(block);
    if (!left_.is_transposed) {
      // With many rows, packing is a small share, and it would be evicted before its turn.
      ahead_.aim_at(next && block.rows.count <= kWaitingRows ? right_of(*next) : Matrix{}, {});
      multiply_strips(work, words_of(left_.stored.part(block.rows, block.depth)).first, right,
                      block.rows, block.columns);
      return;
    }
    const Panels left{.words = space_.left.data(), .width = kLeftPanelWidth, .depth = block_words_};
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
      multiply_strip<kIsBf16>(work, left, right,
                              {.begin = row, .count = std::min(kTileRows, rows.end() - row)},
                              columns);
      left += kTileRows * work.left_row_step;
    }
  }

  void add_left_sums(const Panels& left, RowRange rows, RowRange depth) const {
    const Word ones = kIsBf16 ? 0x3f803f80 : 0x3f800000;
    float* sums = static_cast<float*>(epilogue_.left_sums.start.data) + rows.begin;
    for (std::size_t row = 0; row < rows.count; row += kLeftPanelWidth) {
      const auto totals = multiply_words<Real<kIsBf16>, 1, kLeftPanelWidth / kLanes>(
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
  PackingRoom& space_;
  std::size_t depth_;
  std::size_t block_words_;  // Of the depth.
  bool waits_;
  Lookahead ahead_;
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
