#include "onmt/ops/cpu/loss_kernels.h"

#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onmt/ops/cpu/loss_kernels.cpp"
#include <hwy/foreach_target.h>

#include "onmt/ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE float find_largest(const float* logits, std::size_t columns) {
  const Floats lowest = splat(std::numeric_limits<float>::lowest());
  Floats largest = lowest;
  for_each_span(columns, [&](Span span) ONMT_INLINE_LAMBDA {
    largest = hn::Max(largest, within(span, load(logits, span), lowest));
  });
  return hn::ReduceMax(kFloats, largest);
}

RowScore score_row(float* logits, Row gradient, std::size_t target, const SoftmaxLoss& loss) {
  const std::size_t columns = loss.logits.columns;
  const float largest = find_largest(logits, columns);
  const float margin = largest - logits[target];
  Floats terms = splat(0);
  for_each_span(columns, [&](Span span) ONMT_INLINE_LAMBDA {
    const Floats term = quick_exp(hn::Sub(load(logits, span), splat(largest)));
    store(term, logits, span);
    terms = hn::Add(terms, within(span, term, splat(0)));
  });
  const float total = sum_of(terms);
  if (gradient.data != nullptr) {
    // The gradient is softmax - smoothing / columns - (1 - smoothing) at the target.
    logits[target] -= (1 - loss.label_smoothing) * total;
    const Floats factor = splat(loss.gradient_scale / total);
    const Floats spread =
        splat(loss.gradient_scale * loss.label_smoothing / static_cast<float>(columns));
    for_each_span(columns, [&](Span span) ONMT_INLINE_LAMBDA {
      store(hn::MulSub(load(logits, span), factor, spread), gradient, span);
    });
  }
  return {.negative_log_likelihood = std::log(total) + margin, .is_correct = margin == 0};
}

void score_range(std::span<RowScore> scores, const Matrix& gradient, const SoftmaxLoss& loss,
                 std::size_t begin, std::size_t end) {
  for (std::size_t row = begin; row < end; ++row) {
    const Row to = gradient.row(row);
    if (loss.targets[row] >= 0) {
      scores[row] = score_row(static_cast<float*>(loss.logits.row(row).data), to,
                              static_cast<std::size_t>(loss.targets[row]), loss);
    } else {
      scores[row] = {};
      for_each_span(gradient.columns,
                    [&](Span span) ONMT_INLINE_LAMBDA { store(splat(0), to, span); });
    }
  }
}

}  // namespace
}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onmt::ops::cpu {

HWY_EXPORT(score_range);

void score_rows(std::span<RowScore> scores, const Matrix& gradient, const SoftmaxLoss& loss) {
  parallel_for(loss.logits.rows, loss.logits.grain(), [&](std::size_t begin, std::size_t end) {
    HWY_DYNAMIC_DISPATCH(score_range)(scores, gradient, loss, begin, end);
  });
}

}  // namespace onmt::ops::cpu
#endif
