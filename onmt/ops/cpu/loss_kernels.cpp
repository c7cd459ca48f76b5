#include "onmt/ops/cpu/loss_kernels.h"

#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onmt/ops/cpu/loss_kernels.cpp"
#include <hwy/foreach_target.h>

#include "onmt/ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {
namespace {

constexpr float kLowest = std::numeric_limits<float>::lowest();

HWY_INLINE float* floats(const Matrix& matrix, std::size_t row) {
  return static_cast<float*>(matrix.row(row).data);
}

HWY_INLINE float largest_of(const float* row, std::size_t columns) {
  Floats largest = splat(kLowest);
  for_each_span(columns, [&](Span span) ONMT_INLINE_LAMBDA {
    largest = hn::Max(largest, within(span, load(row, span), largest));
  });
  return hn::ReduceMax(kFloats, largest);
}

void exponentiate(const Matrix& terms, float* largest, float* totals, const Matrix& logits) {
  const std::size_t columns = logits.columns;
  largest[0] = largest_of(floats(logits, 0), columns);
  for (std::size_t row = 0; row < logits.rows; ++row) {
    // A row ahead, so that this row's work fills the wait for it.
    if (row + 1 < logits.rows) largest[row + 1] = largest_of(floats(logits, row + 1), columns);
    const float* from = floats(logits, row);
    const Row to = terms.row(row);
    const Floats shift = splat(largest[row]);
    Floats total = splat(0);
    for_each_span(columns, [&](Span span) ONMT_INLINE_LAMBDA {
      const Floats term = quick_exp(hn::Sub(load(from, span), shift));
      if (to.data != nullptr) store(term, to, span);
      total = hn::Add(total, within(span, term, splat(0)));
    });
    totals[row] = sum_of(total);
  }
}

void join(float* row_largest, float* row_totals, const Matrix& largest, const Matrix& totals) {
  for_each_span(largest.columns, [&](Span span) ONMT_INLINE_LAMBDA {
    Floats overall = splat(kLowest);
    for (std::size_t slice = 0; slice < largest.rows; ++slice)
      overall = hn::Max(overall, load(floats(largest, slice), span));
    const auto weight_of = [&](std::size_t slice) ONMT_INLINE_LAMBDA {
      return softmax_term(hn::Sub(load(floats(largest, slice), span), overall));
    };
    Floats total = splat(0);
    for (std::size_t slice = 0; slice < largest.rows; ++slice)
      total = hn::MulAdd(weight_of(slice), load(floats(totals, slice), span), total);
    for (std::size_t slice = 0; slice < largest.rows; ++slice)
      store(hn::Div(weight_of(slice), total), floats(totals, slice), span);
    store(overall, row_largest, span);
    store(total, row_totals, span);
  });
}

void differentiate(const Matrix& terms, const SliceGradient& gradient) {
  const std::size_t columns = terms.columns;
  for (std::size_t row = 0; row < terms.rows; ++row) {
    const Row values = terms.row(row);
    if (gradient.targets[row] < 0) {
      for_each_span(columns, [&](Span span) ONMT_INLINE_LAMBDA { store(splat(0), values, span); });
      continue;
    }
    const Floats factor = splat(gradient.scale * gradient.to_probabilities[row]);
    const Floats spread = splat(gradient.spread);
    for_each_span(columns, [&](Span span) ONMT_INLINE_LAMBDA {
      store(flush_tiny(hn::MulSub(load(values, span), factor, spread)), values, span);
    });
    const std::size_t at = static_cast<std::size_t>(gradient.targets[row]) - gradient.first_column;
    if (at < columns) store(splat(gradient.at_targets[row]), values, {.at = at, .count = 1});
  }
}

}  // namespace
}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onmt::ops::cpu {

HWY_EXPORT(exponentiate);
HWY_EXPORT(join);
HWY_EXPORT(differentiate);

void exponentiate_slice(const Matrix& terms, float* largest, float* totals, const Matrix& logits) {
  HWY_DYNAMIC_DISPATCH(exponentiate)(terms, largest, totals, logits);
}

void join_slices(float* row_largest, float* row_totals, const Matrix& largest,
                 const Matrix& totals) {
  HWY_DYNAMIC_DISPATCH(join)(row_largest, row_totals, largest, totals);
}

void differentiate_slice(const Matrix& terms, const SliceGradient& gradient) {
  HWY_DYNAMIC_DISPATCH(differentiate)(terms, gradient);
}

}  // namespace onmt::ops::cpu
#endif
