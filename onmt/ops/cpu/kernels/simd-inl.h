// Loads, stores, exponentials, activations and dropout on SIMD vectors, for all kernels.
// Highway includes this once per instruction set, hence the toggling guard.
#if defined(ONMT_OPS_CPU_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ONMT_OPS_CPU_SIMD_INL_H
#undef ONMT_OPS_CPU_SIMD_INL_H
#else
#define ONMT_OPS_CPU_SIMD_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <array>
#include <bit>
#include <numbers>

#include "onmt/ops/base/types.h"
#include "onmt/ops/cpu/kernels/matrix.h"
#include "onmt/runtime/threads.h"

#undef ONMT_INLINE_LAMBDA
#define ONMT_INLINE_LAMBDA HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> kFloats;
inline constexpr hn::ScalableTag<std::uint32_t> kWords;
inline constexpr hn::Rebind<hwy::bfloat16_t, hn::ScalableTag<float>> kHalves;
using Floats = hn::Vec<hn::ScalableTag<float>>;
using Words = hn::Vec<hn::ScalableTag<std::uint32_t>>;
inline constexpr std::size_t kLanes = hn::MaxLanes(kFloats);
inline constexpr std::size_t kCacheLine = 64;

// Calls body(0) to body(kCount - 1) with no loop, so that arrays of vectors stay in registers.
template <std::size_t kCount, class Body>
HWY_INLINE void unrolled(const Body& body) {
  if constexpr (kCount > 0) {
    unrolled<kCount - 1>(body);
    body(kCount - 1);
  }
}

// The address need not be valid.
HWY_INLINE void prefetch(const void* address) {
  __builtin_prefetch(address);
}

HWY_INLINE void prefetch(const Matrix& matrix) {
  const std::size_t element = matrix.start.is_bf16 ? 2 : 4;
  const auto* first = static_cast<const std::byte*>(matrix.start.data);
  for (std::size_t at = 0; at < matrix.columns * element; at += kCacheLine) {
    for (std::size_t row = 0; row < matrix.rows; ++row)
      prefetch(first + (row * matrix.stride * element) + at);
  }
}

// A vector's worth of a row; only the last of a row has fewer than Lanes(kFloats) elements.
struct Span {
  std::size_t at;
  std::size_t count;
};

// The body is inlined twice, so that whole vectors pay nothing for the masking of the last.
template <class Body>
HWY_INLINE void for_each_span(std::size_t columns, const Body& body) {
  const std::size_t lanes = hn::Lanes(kFloats);
  std::size_t at = 0;
  for (; at + lanes <= columns; at += lanes) body(Span{.at = at, .count = lanes});
  if (at < columns) body(Span{.at = at, .count = columns - at});
}

HWY_INLINE Floats splat(float value) {
  return hn::Set(kFloats, value);
}

HWY_INLINE float sum_of(Floats values) {
  return hn::ReduceSum(kFloats, values);
}

// Lanes past the span become those of `otherwise`.
HWY_INLINE Floats within(Span span, Floats values, Floats otherwise) {
  if (span.count == hn::Lanes(kFloats)) return values;
  return hn::IfThenElse(hn::FirstN(kFloats, span.count), values, otherwise);
}

// Lanes past the span are 0.
HWY_INLINE Floats load(const float* row, Span span) {
  if (span.count == hn::Lanes(kFloats)) return hn::LoadU(kFloats, row + span.at);
  return hn::LoadN(kFloats, row + span.at, span.count);
}

HWY_INLINE Floats load(Row row, Span span) {
  if (!row.is_bf16) return load(static_cast<const float*>(row.data), span);
  const auto* from = static_cast<const hwy::bfloat16_t*>(row.data) + span.at;
  return hn::PromoteTo(kFloats, span.count == hn::Lanes(kFloats)
                                    ? hn::LoadU(kHalves, from)
                                    : hn::LoadN(kHalves, from, span.count));
}

// A row that does not exist, such as an absent bias, reads as 0.
HWY_INLINE Floats load_or_zero(Row row, Span span) {
  return row.data == nullptr ? splat(0) : load(row, span);
}

HWY_INLINE void store(Floats values, float* row, Span span) {
  if (span.count == hn::Lanes(kFloats)) {
    hn::StoreU(values, kFloats, row + span.at);
  } else {
    hn::StoreN(values, kFloats, row + span.at, span.count);
  }
}

HWY_INLINE void store(Floats values, Row row, Span span) {
  if (!row.is_bf16) {
    store(values, static_cast<float*>(row.data), span);
    return;
  }
  auto* to = static_cast<hwy::bfloat16_t*>(row.data) + span.at;
  if (span.count == hn::Lanes(kFloats)) {
    hn::StoreU(hn::DemoteTo(kHalves, values), kHalves, to);
  } else {
    hn::StoreN(hn::DemoteTo(kHalves, values), kHalves, to, span.count);
  }
}

// NaN stays NaN.
HWY_INLINE Floats relu(Floats values) {
  return hn::IfThenZeroElse(hn::Lt(values, splat(0)), values);
}

HWY_INLINE Floats gated(Floats values, Floats gate, float scale) {
  return hn::IfThenElseZero(hn::Gt(gate, splat(0)), hn::Mul(values, splat(scale)));
}

// exp(x) for the terms of a softmax, x <= 0. Terms too small to matter become 0, since denormal
// numbers would slow every product that they enter. NaN stays NaN.
HWY_INLINE Floats softmax_term(Floats x) {
  const auto is_negligible = hn::Lt(x, splat(-40));
  const Floats term =
      hn::IfThenZeroElse(is_negligible, hn::Exp(kFloats, hn::IfThenZeroElse(is_negligible, x)));
  return hn::IfThenElse(hn::IsNaN(x), x, term);
}

// A faster exp for x <= 0, in half the time: within 3e-7 near 0, and never below 2^-60.
HWY_INLINE Floats quick_exp(Floats x) {
  constexpr hn::ScalableTag<std::int32_t> kBits;
  // Adding it rounds to an integer, which is then in the low bits.
  const Floats rounder = splat(0x1.8p23F);
  const Floats scaled = hn::Mul(x, splat(std::numbers::log2e_v<float>));
  const Floats power = hn::IfThenElse(hn::Lt(scaled, splat(-60)), splat(-60), scaled);
  const Floats whole = hn::Add(power, rounder);
  const Floats rest = hn::Sub(power, hn::Sub(whole, rounder));
  // 2^rest on [-0.5, 0.5], by a minimax polynomial.
  Floats result = hn::MulAdd(rest, splat(0.00132647274F), splat(0.00967151297F));
  result = hn::MulAdd(result, rest, splat(0.0555073375F));
  result = hn::MulAdd(result, rest, splat(0.240222421F));
  // NOLINTNEXTLINE(modernize-use-std-numbers): it is fitted, and only near ln 2.
  result = hn::MulAdd(result, rest, splat(0.693146978F));
  result = hn::MulAdd(result, rest, splat(1));
  const auto exponent = hn::ShiftLeft<23>(hn::BitCast(kBits, whole));
  return hn::Mul(result, hn::BitCast(kFloats, hn::Add(exponent, hn::BitCast(kBits, splat(1)))));
}

// Sets to 0 the values that would decay into denormal numbers, which are very slow.
HWY_INLINE Floats flush_tiny(Floats values) {
  return hn::IfThenZeroElse(hn::Lt(hn::Abs(values), splat(1e-30F)), values);
}

// Activation functions, within about 2e-7.

HWY_INLINE Floats sigmoid(Floats x) {
  const Floats small = softmax_term(hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfThenElse(hn::Lt(x, splat(0)), small, splat(1)), hn::Add(small, splat(1)));
}

HWY_INLINE Floats tanh_of(Floats x) {
  const Floats small = softmax_term(hn::Mul(hn::Abs(x), splat(-2)));
  return hn::CopySignToAbs(hn::Div(hn::Sub(splat(1), small), hn::Add(splat(1), small)), x);
}

// The two derivatives take the function's value, not its argument.
HWY_INLINE Floats sigmoid_slope(Floats value) {
  return hn::NegMulAdd(value, value, value);
}

HWY_INLINE Floats tanh_slope(Floats value) {
  return hn::NegMulAdd(value, value, splat(1));
}

// The standard normal distribution, by formula 26.2.17 of Abramowitz and Stegun.
HWY_INLINE Floats normal_below(Floats x, Floats& density) {
  constexpr float kPeak = std::numbers::inv_sqrtpi_v<float> / std::numbers::sqrt2_v<float>;
  density = hn::Mul(softmax_term(hn::Mul(hn::Mul(x, x), splat(-0.5F))), splat(kPeak));
  const Floats t = hn::Div(splat(1), hn::MulAdd(hn::Abs(x), splat(0.2316419F), splat(1)));
  Floats series = splat(1.330274429F);
  for (const float term : {-1.821255978F, 1.781477937F, -0.356563782F, 0.319381530F})
    series = hn::MulAdd(series, t, splat(term));
  const Floats tail = hn::Mul(hn::Mul(series, t), density);
  return hn::IfThenElse(hn::Lt(x, splat(0)), tail, hn::Sub(splat(1), tail));
}

// A vector's worth of a Dropout's mask at a time: along one row, or down a column of several.
class DropoutMask {
 public:
  HWY_INLINE DropoutMask(const Dropout& dropout, std::size_t row) : DropoutMask(dropout) {
    if (!is_active_) return;
    seeds_ = hn::MulAdd(hn::Iota(kWords, 0), hn::Set(kWords, kGoldenRatio32),
                        hn::Set(kWords, dropout.row_seed(row)));
  }

  HWY_INLINE DropoutMask(const Dropout& dropout, Span rows, std::uint32_t head)
      : DropoutMask(dropout) {
    if (!is_active_) return;
    const Words keys = hn::LoadN(kWords, dropout.row_keys->values.data() + rows.at, rows.count);
    seeds_ = hash(hn::Xor(keys, hn::Set(kWords, hash32((dropout.site * kGoldenRatio32) + head))));
  }

  // `column` is that of the first lane.
  [[nodiscard]] HWY_INLINE Floats apply(Floats values, std::size_t column) const {
    if (!is_active_) return values;
    const Words offset = hn::Set(kWords, static_cast<std::uint32_t>(column) * kGoldenRatio32);
    const auto is_dropped = hn::Lt(hash(hn::Add(seeds_, offset)), hn::Set(kWords, threshold_));
    return hn::IfThenZeroElse(hn::RebindMask(kFloats, is_dropped), hn::Mul(values, splat(scale_)));
  }

 private:
  HWY_INLINE explicit DropoutMask(const Dropout& dropout)
      : seeds_(hn::Zero(kWords)),
        is_active_(dropout.is_active()),
        threshold_(dropout.threshold()),
        scale_(is_active_ ? dropout.kept_scale() : 1) {}

  static HWY_INLINE Words hash(Words words) {
    words = hn::Mul(hn::Xor(words, hn::ShiftRight<16>(words)), hn::Set(kWords, kHashFactor1));
    words = hn::Mul(hn::Xor(words, hn::ShiftRight<15>(words)), hn::Set(kWords, kHashFactor2));
    return hn::Xor(words, hn::ShiftRight<16>(words));
  }

  Words seeds_;
  bool is_active_;
  std::uint32_t threshold_;
  float scale_;
};

}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
