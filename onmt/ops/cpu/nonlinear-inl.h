// Activation functions on vectors, within about 2e-7. Included once per instruction set.
#if defined(ONMT_OPS_CPU_NONLINEAR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ONMT_OPS_CPU_NONLINEAR_INL_H
#undef ONMT_OPS_CPU_NONLINEAR_INL_H
#else
#define ONMT_OPS_CPU_NONLINEAR_INL_H
#endif

#include <numbers>

#include "onmt/ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {

HWY_INLINE Floats sigmoid(Floats x) {
  const Floats small = softmax_term(hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfThenElse(hn::Lt(x, splat(0)), small, splat(1)), hn::Add(small, splat(1)));
}

HWY_INLINE Floats tanh_of(Floats x) {
  const Floats small = softmax_term(hn::Mul(hn::Abs(x), splat(-2)));
  return hn::CopySignToAbs(hn::Div(hn::Sub(splat(1), small), hn::Add(splat(1), small)), x);
}

// Both take the function's value, not its argument.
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

}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
