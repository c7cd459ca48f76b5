#include "onmt/ops/cpu/activation_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onmt/ops/cpu/activation_kernels.cpp"
#include <hwy/foreach_target.h>

#include "onmt/ops/cpu/nonlinear-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {
namespace {

// The share of x that the function lets through, and the share's derivative.
HWY_INLINE Floats share_of(Smooth function, Floats x, Floats& slope) {
  if (function == Smooth::gelu) return normal_below(x, slope);
  const Floats share = sigmoid(x);
  slope = sigmoid_slope(share);
  return share;
}

void activate_row(const Matrix& output, const Activation& activation, std::size_t row) {
  const DropoutMask dropout(activation.dropout, row);
  for_each_span(output.columns, [&](Span span) ONMT_INLINE_LAMBDA {
    const Floats x = load(activation.input.row(row), span);
    Floats slope = splat(0);
    Floats value = hn::Mul(x, share_of(activation.function, x, slope));
    if (activation.factor.exists()) value = hn::Mul(value, load(activation.factor.row(row), span));
    store(dropout.apply(value, span.at), output.row(row), span);
  });
}

void activate_row_backward(const Matrix& input_gradient, const Matrix& factor_gradient,
                           const Matrix& output_gradient, const Activation& activation,
                           std::size_t row) {
  const DropoutMask dropout(activation.dropout, row);
  for_each_span(input_gradient.columns, [&](Span span) ONMT_INLINE_LAMBDA {
    const Floats x = load(activation.input.row(row), span);
    Floats slope = splat(0);
    const Floats share = share_of(activation.function, x, slope);
    Floats gradient = dropout.apply(load(output_gradient.row(row), span), span.at);
    if (activation.factor.exists()) {
      store(flush_tiny(hn::Mul(gradient, hn::Mul(x, share))), factor_gradient.row(row), span);
      gradient = hn::Mul(gradient, load(activation.factor.row(row), span));
    }
    store(flush_tiny(hn::Mul(gradient, hn::MulAdd(x, slope, share))), input_gradient.row(row),
          span);
  });
}

}  // namespace
}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onmt::ops::cpu {

HWY_EXPORT(activate_row);
HWY_EXPORT(activate_row_backward);

void activate_rows(const Matrix& output, const Activation& activation) {
  for_each_row(output, [&](std::size_t row) {
    HWY_DYNAMIC_DISPATCH(activate_row)(output, activation, row);
  });
}

void activate_rows_backward(const Matrix& input_gradient, const Matrix& factor_gradient,
                            const Matrix& output_gradient, const Activation& activation) {
  for_each_row(input_gradient, [&](std::size_t row) {
    HWY_DYNAMIC_DISPATCH(activate_row_backward)(input_gradient, factor_gradient, output_gradient,
                                                activation, row);
  });
}

}  // namespace onmt::ops::cpu
#endif
