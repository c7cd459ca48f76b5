// Packing and the inner loop of every gemm. Operands are handled as 32-bit words. A word is one
// fp32 number, or two bf16, two int16 or four int8 numbers from along the depth, the dimension
// that is summed over. Included once per instruction set.
#if defined(ONMT_OPS_CPU_GEMM_PACK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ONMT_OPS_CPU_GEMM_PACK_INL_H
#undef ONMT_OPS_CPU_GEMM_PACK_INL_H
#else
#define ONMT_OPS_CPU_GEMM_PACK_INL_H
#endif

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <utility>

#include "onmt/ops/cpu/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {

using Word = std::uint32_t;

template <bool kIsBf16>
inline constexpr std::size_t kPerWord = kIsBf16 ? 2 : 1;

template <bool kIsBf16>
using Real = std::conditional_t<kIsBf16, hwy::bfloat16_t, float>;

template <class Element>
using SumTag =
    hn::ScalableTag<std::conditional_t<std::is_integral_v<Element>, std::int32_t, float>>;

// Without VNNI, the sum of two products of bytes must stay within 16 bits.
inline constexpr bool kHasVnni = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3_DL;

// sums + left x right, word by word. In int8 the left bytes are unsigned.
template <class Element, class Sum>
HWY_INLINE Sum add_products(Sum sums, Words left, Words right) {
  if constexpr (sizeof(Element) == 1) {
    constexpr SumTag<Element> kSums;
    const auto lefts = hn::BitCast(hn::ScalableTag<std::uint8_t>(), left);
    const auto rights = hn::BitCast(hn::ScalableTag<std::int8_t>(), right);
    if constexpr (kHasVnni) return hn::SumOfMulQuadAccumulate(kSums, lefts, rights, sums);
    constexpr hn::ScalableTag<std::int16_t> kPairs;
    const auto pairs = hn::SatWidenMulPairwiseAdd(kPairs, lefts, rights);
    return hn::Add(sums, hn::WidenMulPairwiseAdd(kSums, pairs, hn::Set(kPairs, 1)));
  } else if constexpr (std::is_integral_v<Element>) {
    constexpr hn::ScalableTag<std::int16_t> kPairs;
    const auto lefts = hn::BitCast(kPairs, left);
    const auto rights = hn::BitCast(kPairs, right);
    Sum unused = sums;
    if constexpr (kHasVnni)
      return hn::ReorderWidenMulAccumulate(SumTag<Element>(), lefts, rights, sums, unused);
    return hn::Add(sums, hn::WidenMulPairwiseAdd(SumTag<Element>(), lefts, rights));
  } else if constexpr (sizeof(Element) == 2) {
    constexpr hn::ScalableTag<hwy::bfloat16_t> kPairs;
#if HWY_NATIVE_DOT_BF16 && HWY_ARCH_X86
    Floats unused = sums;
    return hn::ReorderWidenMulAccumulate(kFloats, hn::BitCast(kPairs, left),
                                         hn::BitCast(kPairs, right), sums, unused);
#else
    const auto lefts = hn::BitCast(kPairs, left);
    const auto rights = hn::BitCast(kPairs, right);
    return hn::MulEvenAdd(kFloats, lefts, rights, hn::MulOddAdd(kFloats, lefts, rights, sums));
#endif
  } else {
    return hn::MulAdd(hn::BitCast(kFloats, left), hn::BitCast(kFloats, right), sums);
  }
}

// A left operand is read a word at a time, so it may lie anywhere. Steps are in bytes.
struct LeftWords {
  const std::byte* first;
  std::size_t row_step;
  std::size_t depth_step;
};

// The columns of `matrix` run along the depth.
HWY_INLINE LeftWords words_of(const Matrix& matrix) {
  return {.first = static_cast<const std::byte*>(matrix.start.data),
          .row_step = matrix.stride * (matrix.start.is_bf16 ? 2 : 4),
          .depth_step = sizeof(Word)};
}

// A right operand is read in aligned vectors. The step is in words.
struct RightWords {
  const Word* first;
  std::size_t depth_step;
};

template <std::size_t kRows, std::size_t kVectors, class Element = float>
using Sums = std::array<hn::Vec<SumTag<Element>>, kRows * kVectors>;

// Brings the matrices that are packed next into the L2 cache, a few lines at a time, while the
// processor is busy multiplying.
class Prefetcher {
 public:
  // Starts on these two matrices, and drops what is left of earlier ones.
  HWY_INLINE void aim_at(const Matrix& first, const Matrix& second) {
    start(first);
    second_ = second;
  }

  [[nodiscard]] HWY_INLINE bool is_done() const { return rows_ == 0; }

  HWY_INLINE void fetch() {
    unrolled<4>([&](std::size_t line) ONMT_INLINE_LAMBDA {
      __builtin_prefetch(row_ + std::min(at_ + (line * kCacheLine), bytes_ - 1), 0, 2);
    });
    at_ += 4 * kCacheLine;
    if (at_ < bytes_) return;
    at_ = 0;
    row_ += step_;
    if (--rows_ == 0) start(std::exchange(second_, {}));
  }

 private:
  HWY_INLINE void start(const Matrix& matrix) {
    const std::size_t element = matrix.start.is_bf16 ? 2 : 4;
    row_ = static_cast<const std::byte*>(matrix.start.data);
    rows_ = matrix.rows;
    at_ = 0;
    bytes_ = matrix.columns * element;
    step_ = matrix.stride * element;
  }

  const std::byte* row_ = nullptr;
  std::size_t rows_ = 0, at_ = 0, bytes_ = 0, step_ = 0;
  Matrix second_;
};

// The inner loop of every product. `depth` counts elements; for integers it fills whole words. The
// right factor is fetched kFetchedWords ahead.
template <class Element, std::size_t kRows, std::size_t kVectors, std::size_t kFetchedWords = 0>
HWY_INLINE Sums<kRows, kVectors, Element> gemm_inner_loop(LeftWords left, RightWords right,
                                                          std::size_t depth,
                                                          Prefetcher* ahead = nullptr) {
  Sums<kRows, kVectors, Element> sums;
  unrolled<kRows * kVectors>([&](std::size_t at)
                                 ONMT_INLINE_LAMBDA { sums[at] = hn::Zero(SumTag<Element>()); });
  const auto step = [&](std::size_t bytes) ONMT_INLINE_LAMBDA {
    std::array<Words, kVectors> vectors;
    unrolled<kVectors>([&](std::size_t vector) ONMT_INLINE_LAMBDA {
      vectors[vector] = hn::Load(kWords, right.first + (vector * kLanes));
      if constexpr (kFetchedWords > 0) prefetch(right.first + kFetchedWords + (vector * kLanes));
    });
    unrolled<kRows>([&](std::size_t row) ONMT_INLINE_LAMBDA {
      Word word = 0;
      std::memcpy(&word, left.first + (row * left.row_step), bytes);
      unrolled<kVectors>([&](std::size_t vector) ONMT_INLINE_LAMBDA {
        auto& sum = sums[(row * kVectors) + vector];
        sum = add_products<Element>(sum, hn::Set(kWords, word), vectors[vector]);
      });
    });
    left.first += left.depth_step;
    right.first += right.depth_step;
  };
  std::size_t words = depth * sizeof(Element) / sizeof(Word);
  constexpr std::size_t kWordsPerFetch = 8;
  for (; ahead != nullptr && words >= kWordsPerFetch && !ahead->is_done();
       words -= kWordsPerFetch) {
    ahead->fetch();
    for (std::size_t word = 0; word < kWordsPerFetch; ++word) step(sizeof(Word));
  }
  for (; words > 0; --words) step(sizeof(Word));
  if (std::is_same_v<Element, hwy::bfloat16_t> && depth % 2 != 0) step(sizeof(Word) / 2);
  return sums;
}

// The span counts elements of the row, up to a vector of words. Lanes past it are 0.
template <bool kIsBf16>
HWY_INLINE Words load_words(Row row, Span span) {
  if constexpr (kIsBf16) {
    constexpr hn::ScalableTag<std::uint16_t> kPairs;
    const auto* from = static_cast<const std::uint16_t*>(row.data) + span.at;
    return hn::BitCast(kWords, span.count == 2 * kLanes ? hn::LoadU(kPairs, from)
                                                        : hn::LoadN(kPairs, from, span.count));
  } else {
    return hn::BitCast(kWords, load(static_cast<const float*>(row.data), span));
  }
}

// One bf16 element in the low half of each word.
HWY_INLINE Words load_halves(Row row, Span span) {
  constexpr hn::Rebind<std::uint16_t, hn::ScalableTag<Word>> kNarrow;
  const auto* from = static_cast<const std::uint16_t*>(row.data) + span.at;
  return hn::PromoteTo(kWords, span.count == kLanes ? hn::LoadU(kNarrow, from)
                                                    : hn::LoadN(kNarrow, from, span.count));
}

using Square = std::array<Words, kLanes>;

// Each round shuffles the two halves like a deck of cards.
HWY_INLINE void transpose(Square& square) {
  unrolled<std::bit_width(kLanes) - 1>([&](std::size_t /*round*/) ONMT_INLINE_LAMBDA {
    const Square before = square;
    unrolled<kLanes / 2>([&](std::size_t row) ONMT_INLINE_LAMBDA {
      square[2 * row] = hn::InterleaveWholeLower(kWords, before[row], before[row + (kLanes / 2)]);
      square[(2 * row) + 1] =
          hn::InterleaveWholeUpper(kWords, before[row], before[row + (kLanes / 2)]);
    });
  });
}

// Panels of `width` words side by side and `depth` words deep, one after another. Packing fills
// the last vector of a depth with zeros, and leaves the rest of its panel as it is.
struct Panels {
  Word* words;
  std::size_t width;  // Whole vectors.
  std::size_t depth;

  [[nodiscard]] HWY_INLINE Word* at(std::size_t column) const {
    return words + (column / width * width * depth) + (column % width);
  }
};

// Packs a matrix of [depth, columns].
template <bool kIsBf16>
HWY_INLINE void pack_rows(Panels panels, const Matrix& matrix) {
  constexpr std::size_t kStep = kPerWord<kIsBf16>;
  constexpr std::size_t kRowsAhead = 12;
  Matrix from = matrix;
  from.start.is_bf16 = kIsBf16;  // As a constant, it lets the compiler drop branches.
  for (std::size_t row = 0; row < from.rows; row += kStep) {
    const Row low = from.row(row);
    const Row high = from.row(row + 1);
    const bool has_high = row + 1 < from.rows;
    Word* to = panels.words + (row / kStep * panels.width);
    std::size_t in_panel = 0;
    for_each_span(from.columns, [&](Span span) ONMT_INLINE_LAMBDA {
      const std::size_t ahead = span.at + (kRowsAhead * from.stride);
      prefetch(low.from(ahead).data);
      Words words;
      if constexpr (kIsBf16) {
        prefetch(high.from(ahead).data);
        words = load_halves(low, span);
        if (has_high) words = hn::Or(words, hn::ShiftLeft<16>(load_halves(high, span)));
      } else {
        words = load_words<false>(low, span);
      }
      hn::Store(words, kWords, to + in_panel);
      in_panel += kLanes;
      if (in_panel == panels.width) {
        in_panel = 0;
        to += panels.width * panels.depth;
      }
    });
  }
}

// Packs a matrix of [columns, depth], by transposing it. It writes whole squares, so the panels'
// depth is rounded up to whole vectors.
template <bool kIsBf16>
HWY_INLINE void pack_columns(Panels panels, const Matrix& matrix) {
  constexpr std::size_t kStep = kLanes * kPerWord<kIsBf16>;
  Matrix from = matrix;
  from.start.is_bf16 = kIsBf16;
  for (std::size_t row = 0; row < from.rows; row += kLanes) {
    Word* to = panels.at(row);
    const auto move = [&](std::size_t rows, Span span) ONMT_INLINE_LAMBDA {
      Square square;
      unrolled<kLanes>([&](std::size_t offset) ONMT_INLINE_LAMBDA {
        prefetch(from.row(row + kLanes + offset).from(span.at).data);
        square[offset] =
            offset < rows ? load_words<kIsBf16>(from.row(row + offset), span) : hn::Zero(kWords);
      });
      transpose(square);
      unrolled<kLanes>([&](std::size_t offset) ONMT_INLINE_LAMBDA {
        hn::Store(square[offset], kWords, to);
        to += panels.width;
      });
    };
    std::size_t at = 0;
    for (; row + kLanes <= from.rows && at + kStep <= from.columns; at += kStep)
      move(kLanes, {.at = at, .count = kStep});
    for (; at < from.columns; at += kStep)
      move(from.rows - row, {.at = at, .count = std::min(kStep, from.columns - at)});
  }
}

}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
