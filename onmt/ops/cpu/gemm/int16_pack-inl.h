// Rounds fp32 operands to int16 while it packs them. Included once per instruction set.
//
// A "line" is a row of the left operand or a column of the right one, within one block of the
// depth. Each line is scaled to a Euclidean length just under 2^15. Its elements then fit int16,
// and by the Cauchy-Schwarz inequality no sum of products of two lines can overflow int32.
//
// A packed line has int16_words(depth) words, and then its scale in fp32. A word pairs two elements
// that are kLanes apart, which needs no shuffle.
#if defined(ONMT_OPS_CPU_INT16_PACK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ONMT_OPS_CPU_INT16_PACK_INL_H
#undef ONMT_OPS_CPU_INT16_PACK_INL_H
#else
#define ONMT_OPS_CPU_INT16_PACK_INL_H
#endif

#include <algorithm>
#include <array>
#include <bit>

#include "onmt/ops/cpu/kernels/gemm_pack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {

inline constexpr std::size_t kLongestLine = 512;
// The distance between packed rows. It is no power of two, so they spread over the cache's sets.
inline constexpr std::size_t kLineWords = (kLongestLine / 2) + 16;

HWY_INLINE std::size_t int16_words(std::size_t depth) {
  return hwy::RoundUpTo(depth, 2 * kLanes) / 2;
}

// The value of one unit of a line. The floor covers squares that underflow, so that elements under
// 1e-20 always become 0. Infinity and NaN reach the result through the scale.
HWY_INLINE Floats line_scales(Floats sums_of_squares) {
  return hn::Mul(hn::Sqrt(hn::Add(sums_of_squares, splat(1e-30F))), splat(1.0F / 32750));
}

HWY_INLINE Words rounded_pairs(Floats low, Floats high, Floats factors) {
  constexpr hn::ScalableTag<std::uint16_t> kPairs;
  // Adding 1.5 x 2^23 leaves the nearest integer in the lowest bits.
  const auto rounded = [&](Floats values) ONMT_INLINE_LAMBDA {
    return hn::BitCast(kWords, hn::MulAdd(values, factors, splat(0x1.8p23F)));
  };
  return hn::BitCast(kWords, hn::OddEven(hn::BitCast(kPairs, hn::ShiftLeft<16>(rounded(high))),
                                         hn::BitCast(kPairs, rounded(low))));
}

// Packs each row of a matrix of [lines, depth], kLineWords apart.
HWY_INLINE void round_rows(Word* to, const Matrix& from) {
  const std::size_t depth = from.columns;
  const std::size_t whole = depth - (depth % (4 * kLanes));
  for (std::size_t line = 0; line < from.rows; ++line, to += kLineWords) {
    const auto* values = static_cast<const float*>(from.start.data) + (line * from.stride);
    const auto at_most = [&](std::size_t at) ONMT_INLINE_LAMBDA {
      return at < depth ? load(values, {.at = at, .count = std::min(kLanes, depth - at)})
                        : splat(0);
    };
    std::array<Floats, 4> squares{splat(0), splat(0), splat(0), splat(0)};
    for (std::size_t at = 0; at < whole; at += 4 * kLanes) {
      unrolled<4>([&](std::size_t part) ONMT_INLINE_LAMBDA {
        const Floats some = hn::LoadU(kFloats, values + at + (part * kLanes));
        squares[part] = hn::MulAdd(some, some, squares[part]);
      });
    }
    for (std::size_t at = whole; at < depth; at += kLanes)
      squares[0] = hn::MulAdd(at_most(at), at_most(at), squares[0]);
    const Floats scale = line_scales(hn::SumOfLanes(
        kFloats, hn::Add(hn::Add(squares[0], squares[1]), hn::Add(squares[2], squares[3]))));
    const Floats factor = hn::Div(splat(1), scale);
    for (std::size_t at = 0; at < whole; at += 2 * kLanes) {
      hn::Store(rounded_pairs(hn::LoadU(kFloats, values + at),
                              hn::LoadU(kFloats, values + at + kLanes), factor),
                kWords, to + (at / 2));
    }
    for (std::size_t at = whole; at < depth; at += 2 * kLanes)
      hn::Store(rounded_pairs(at_most(at), at_most(at + kLanes), factor), kWords, to + (at / 2));
    to[int16_words(depth)] = std::bit_cast<Word>(hn::GetLane(scale));
  }
}

// Packs a matrix of [lines, depth] into panels, which have room for kLanes more words of depth.
HWY_INLINE void round_and_pack_columns(Panels panels, const Matrix& from) {
  HWY_ALIGN std::array<Word, kLanes * kLineWords> rows;
  for (std::size_t line = 0; line < from.rows; line += kLanes) {
    const std::size_t count = std::min(kLanes, from.rows - line);
    round_rows(rows.data(), from.of_rows({.begin = line, .count = count}));
    pack_columns<false>({.words = panels.at(line), .width = panels.width, .depth = panels.depth},
                        {.start = {.data = rows.data()},
                         .rows = count,
                         .columns = int16_words(from.columns) + 1,
                         .stride = kLineWords});
  }
}

// The same for a matrix of [depth, lines]. It works on kGroup vectors' worth of lines at a time,
// whose sums stay in registers.
template <std::size_t kGroup = 4>
HWY_INLINE void round_and_pack_rows(Panels panels, const Matrix& from, std::size_t first = 0) {
  const std::size_t words = int16_words(from.rows);
  for (; kGroup == 1 ? first < from.columns : first + (kGroup * kLanes) <= from.columns;
       first += kGroup * kLanes) {
    const auto values = [&](std::size_t row, std::size_t vector) ONMT_INLINE_LAMBDA {
      return load(static_cast<const float*>(from.start.data) + (row * from.stride),
                  {.at = first + (vector * kLanes),
                   .count = kGroup == 1 ? std::min(kLanes, from.columns - first) : kLanes});
    };
    std::array<Floats, kGroup> factors;
    std::array<Word*, kGroup> to{};
    unrolled<kGroup>([&](std::size_t vector) ONMT_INLINE_LAMBDA { factors[vector] = splat(0); });
    for (std::size_t row = 0; row < from.rows; ++row) {
      unrolled<kGroup>([&](std::size_t vector) ONMT_INLINE_LAMBDA {
        prefetch(from.row(row).from(first + ((kGroup + vector) * kLanes)).data);
        factors[vector] = hn::MulAdd(values(row, vector), values(row, vector), factors[vector]);
      });
    }
    unrolled<kGroup>([&](std::size_t vector) ONMT_INLINE_LAMBDA {
      const Floats scales = line_scales(factors[vector]);
      to[vector] = panels.at(first + (vector * kLanes));
      hn::Store(hn::BitCast(kWords, scales), kWords, to[vector] + (words * panels.width));
      factors[vector] = hn::Div(splat(1), scales);
    });
    for (std::size_t word = 0; word < words; ++word) {
      const std::size_t low = word + (word / kLanes * kLanes);
      const std::size_t high = low + kLanes;
      unrolled<kGroup>([&](std::size_t vector) ONMT_INLINE_LAMBDA {
        hn::Store(
            rounded_pairs(low < from.rows ? values(low, vector) : splat(0),
                          high < from.rows ? values(high, vector) : splat(0), factors[vector]),
            kWords, to[vector] + (word * panels.width));
      });
    }
  }
  if constexpr (kGroup > 1) round_and_pack_rows<1>(panels, from, first);
}

}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
