#include "onmt/ops/cpu/source_attention_kernels.h"

#include <algorithm>
#include <cmath>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onmt/ops/cpu/source_attention_kernels.cpp"
#include <hwy/foreach_target.h>

#include "onmt/ops/cpu/nonlinear-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE float dot(Row left, Row right, std::size_t width) {
  Floats sum = splat(0);
  for_each_span(width, [&](Span span) ONMT_INLINE_LAMBDA {
    sum = hn::MulAdd(load(left, span), load(right, span), sum);
  });
  return sum_of(sum);
}

HWY_INLINE void add_multiple(Row sum, float factor, Row term, std::size_t width) {
  for_each_span(width, [&](Span span) ONMT_INLINE_LAMBDA {
    store(hn::MulAdd(splat(factor), load(term, span), load(sum, span)), sum, span);
  });
}

HWY_INLINE void set_to_zero(Row row, std::size_t width) {
  for_each_span(width, [&](Span span) ONMT_INLINE_LAMBDA { store(splat(0), row, span); });
}

HWY_INLINE float score(const SourceQueries& inputs, Row query, Row key) {
  if (!inputs.score_weight.exists()) return dot(query, key, inputs.keys.columns);
  Floats sum = splat(0);
  for_each_span(inputs.keys.columns, [&](Span span) ONMT_INLINE_LAMBDA {
    sum = hn::MulAdd(tanh_of(hn::Add(load(query, span), load(key, span))),
                     load(inputs.score_weight.start, span), sum);
  });
  return sum_of(sum);
}

std::vector<float> probabilities_of(const SourceQueries& inputs, std::size_t row) {
  const RowRange keys = inputs.ranges[row];
  std::vector<float> terms(keys.count);
  for (std::size_t key = 0; key < keys.count; ++key)
    terms[key] = score(inputs, inputs.queries.row(row), inputs.keys.row(keys.begin + key));
  const Floats largest = splat(std::ranges::max(terms));
  Floats total = splat(0);
  for_each_span(keys.count, [&](Span span) ONMT_INLINE_LAMBDA {
    const Floats term =
        softmax_term(within(span, hn::Sub(load(terms.data(), span), largest), splat(0)));
    store(term, terms.data(), span);
    total = hn::Add(total, within(span, term, splat(0)));
  });
  const float inverse = 1 / sum_of(total);
  for (float& term : terms) term *= inverse;
  return terms;
}

void attend_row(const Matrix& context, const SourceQueries& inputs, std::size_t row) {
  set_to_zero(context.row(row), context.columns);
  for (std::size_t key = inputs.ranges[row].begin;
       const float share : probabilities_of(inputs, row))
    add_multiple(context.row(row), share, inputs.values.row(key++), context.columns);
}

HWY_INLINE void score_backward(const SourceQueries& gradients, float gradient,
                               const SourceQueries& inputs, std::size_t row, std::size_t key) {
  const std::size_t width = inputs.keys.columns;
  if (!inputs.score_weight.exists()) {
    add_multiple(gradients.queries.row(row), gradient, inputs.keys.row(key), width);
    add_multiple(gradients.keys.row(key), gradient, inputs.queries.row(row), width);
    return;
  }
  for_each_span(width, [&](Span span) ONMT_INLINE_LAMBDA {
    const auto add = [&](Row sum, Floats term) ONMT_INLINE_LAMBDA {
      store(hn::MulAdd(splat(gradient), term, load(sum, span)), sum, span);
    };
    const Floats squashed =
        tanh_of(hn::Add(load(inputs.queries.row(row), span), load(inputs.keys.row(key), span)));
    const Floats slope = hn::Mul(tanh_slope(squashed), load(inputs.score_weight.start, span));
    add(gradients.score_weight.row(row), squashed);
    add(gradients.queries.row(row), slope);
    add(gradients.keys.row(key), slope);
  });
}

void attend_row_backward(const SourceQueries& gradients, const Matrix& context_gradient,
                         const SourceQueries& inputs, std::size_t row) {
  const std::size_t width = inputs.keys.columns;
  const std::size_t first = inputs.ranges[row].begin;
  const std::vector<float> shares = probabilities_of(inputs, row);
  std::vector<float> of_shares(shares.size());
  float expected = 0;
  for (std::size_t key = 0; key < shares.size(); ++key) {
    of_shares[key] = dot(context_gradient.row(row), inputs.values.row(first + key), width);
    expected += shares[key] * of_shares[key];
    add_multiple(gradients.values.row(first + key), shares[key], context_gradient.row(row), width);
  }
  set_to_zero(gradients.queries.row(row), width);
  if (inputs.score_weight.exists()) set_to_zero(gradients.score_weight.row(row), width);
  for (std::size_t key = 0; key < shares.size(); ++key)
    score_backward(gradients, shares[key] * (of_shares[key] - expected), inputs, row, first + key);
}

}  // namespace
}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onmt::ops::cpu {

HWY_EXPORT(attend_row);
HWY_EXPORT(attend_row_backward);

void attend_to_source(const Matrix& context, const SourceQueries& inputs) {
  parallel_for(context.rows, 1, [&](std::size_t begin, std::size_t end) {
    for (std::size_t row = begin; row < end; ++row)
      HWY_DYNAMIC_DISPATCH(attend_row)(context, inputs, row);
  });
}

void attend_to_source_backward(const SourceQueries& gradients, const Matrix& context_gradient,
                               const SourceQueries& inputs) {
  parallel_for(context_gradient.rows, 1, [&](std::size_t begin, std::size_t end) {
    for (std::size_t row = begin; row < end; ++row)
      HWY_DYNAMIC_DISPATCH(attend_row_backward)(gradients, context_gradient, inputs, row);
  });
}

}  // namespace onmt::ops::cpu
#endif
