#include "onmt/ops/cpu/kernels/row_kernels.h"

#include <algorithm>
#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onmt/ops/cpu/kernels/row_kernels.cpp"
#include <hwy/foreach_target.h>

#include "onmt/ops/cpu/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {
namespace {

void transform_range(const Matrix& output, const Matrix& input, const RowTransform& transform,
                     std::size_t begin, std::size_t end) {
  const Row bias = transform.bias.start;
  const bool rectifies = transform.relu;
  for (std::size_t row = begin; row < end; ++row) {
    const Row from = input.row(row);
    const Row to = output.row(row);
    const Row gate = transform.gate.row(row);
    const Row residual = transform.residual.row(row);
    const DropoutMask dropout(transform.dropout, row);
    for_each_span(input.columns, [&](Span span) ONMT_INLINE_LAMBDA {
      Floats values = hn::Add(load(from, span), load_or_zero(bias, span));
      values = dropout.apply(rectifies ? relu(values) : values, span.at);
      if (gate.data != nullptr) values = gated(values, load(gate, span), transform.gate_scale);
      store(hn::Add(values, load_or_zero(residual, span)), to, span);
    });
  }
}

void sum_columns(const Matrix& sums, const Matrix& input, std::size_t begin, std::size_t end) {
  constexpr std::size_t kRowsPerStore = 8;
  const Row totals = sums.start.from(begin);
  const Matrix part{.start = input.start.from(begin), .stride = input.stride};
  for (std::size_t first = 0; first < input.rows; first += kRowsPerStore) {
    const std::size_t last = std::min(first + kRowsPerStore, input.rows);
    for_each_span(end - begin, [&](Span span) ONMT_INLINE_LAMBDA {
      Floats sum = splat(0);
      for (std::size_t row = first; row < last; ++row)
        sum = hn::Add(sum, load(part.row(row), span));
      store(hn::Add(sum, load(totals, span)), totals, span);
    });
  }
}

// A row's statistics. The backward pass measures them again, which costs less than reading them
// from memory.
struct Moments {
  float mean;
  float inverse_deviation;

  [[nodiscard]] HWY_INLINE Floats standardize(Floats values) const {
    return hn::Mul(hn::Sub(values, splat(mean)), splat(inverse_deviation));
  }
};

HWY_INLINE Moments measure(Row input, const NormInputs& norm) {
  const std::size_t columns = norm.input.columns;
  Floats sum = splat(0);
  for_each_span(columns,
                [&](Span span) ONMT_INLINE_LAMBDA { sum = hn::Add(sum, load(input, span)); });
  const float mean = norm.centres ? sum_of(sum) / static_cast<float>(columns) : 0;
  Floats squares = splat(0);
  for_each_span(columns, [&](Span span) ONMT_INLINE_LAMBDA {
    const Floats centred = within(span, hn::Sub(load(input, span), splat(mean)), splat(0));
    squares = hn::MulAdd(centred, centred, squares);
  });
  return {.mean = mean,
          .inverse_deviation =
              1 / std::sqrt((sum_of(squares) / static_cast<float>(columns)) + norm.epsilon)};
}

void normalize_range(const Matrix& output, const NormInputs& norm, const Matrix& bias,
                     std::size_t begin, std::size_t end) {
  const Row gain = norm.gain.start;
  const Row shift = bias.start;
  for (std::size_t row = begin; row < end; ++row) {
    const Row from = norm.input.row(row);
    const Row to = output.row(row);
    const Moments moments = measure(from, norm);
    for_each_span(output.columns, [&](Span span) ONMT_INLINE_LAMBDA {
      store(hn::MulAdd(moments.standardize(load(from, span)), load(gain, span),
                       load_or_zero(shift, span)),
            to, span);
    });
  }
}

HWY_INLINE void backward_row(Row input_gradient, float* sums, Row output_gradient, Row input,
                             const NormInputs& norm) {
  const std::size_t columns = norm.input.columns;
  const Row gain = norm.gain.start;
  const Moments moments = measure(input, norm);
  Floats total = splat(0);
  Floats along_input = splat(0);
  for_each_span(columns, [&](Span span) ONMT_INLINE_LAMBDA {
    const Floats gradient = load(output_gradient, span);
    const Floats standard = moments.standardize(load(input, span));
    store(hn::MulAdd(gradient, standard, load(sums, span)), sums, span);
    store(hn::Add(gradient, load(sums + columns, span)), sums + columns, span);
    const Floats scaled = hn::Mul(gradient, load(gain, span));
    total = hn::Add(total, scaled);
    along_input = hn::MulAdd(scaled, standard, along_input);
  });
  const Floats mean = splat(norm.centres ? sum_of(total) / static_cast<float>(columns) : 0);
  const Floats slope = splat(sum_of(along_input) / static_cast<float>(columns));
  for_each_span(columns, [&](Span span) ONMT_INLINE_LAMBDA {
    const Floats centred = hn::MulSub(load(output_gradient, span), load(gain, span), mean);
    const Floats residue = hn::NegMulAdd(moments.standardize(load(input, span)), slope, centred);
    store(hn::Mul(residue, splat(moments.inverse_deviation)), input_gradient, span);
  });
}

void backward_parts(const Matrix& input_gradient, const Matrix& partial_sums,
                    const Matrix& output_gradient, const NormInputs& norm, std::size_t begin,
                    std::size_t end) {
  for (std::size_t part = begin; part < end; ++part) {
    auto* sums = static_cast<float*>(partial_sums.row(part).data);
    std::fill_n(sums, partial_sums.columns, 0.0F);
    const std::size_t last = std::min((part + 1) * kNormRowsPerPart, norm.input.rows);
    for (std::size_t row = part * kNormRowsPerPart; row < last; ++row) {
      backward_row(input_gradient.row(row), sums, output_gradient.row(row), norm.input.row(row),
                   norm);
    }
  }
}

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
    // The maximum is found a row ahead, so that this row's work hides its latency.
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

// The softmax of one twin's logits, and the mean under it of their excess over the other twin's.
struct TwinSoftmax {
  float log_total = 0;  // A logit less this is its log-probability.
  float largest = 0;
  float mean_excess = 0;
};

HWY_INLINE TwinSoftmax measure_twin(Row own, Row other, std::size_t vocabulary) {
  Floats most = splat(kLowest);
  for_each_span(vocabulary, [&](Span span) ONMT_INLINE_LAMBDA {
    most = hn::Max(most, within(span, load(own, span), most));
  });
  const float largest = hn::ReduceMax(kFloats, most);
  Floats total = splat(0);
  Floats excess = splat(0);
  for_each_span(vocabulary, [&](Span span) ONMT_INLINE_LAMBDA {
    const Floats logit = load(own, span);
    const Floats term = within(span, quick_exp(hn::Sub(logit, splat(largest))), splat(0));
    total = hn::Add(total, term);
    excess = hn::MulAdd(term, hn::Sub(logit, load(other, span)), excess);
  });
  return {.log_total = largest + std::log(sum_of(total)),
          .largest = largest,
          .mean_excess = sum_of(excess) / sum_of(total)};
}

// With d the excess, the gradient of KL(p, q) + KL(q, p) for the logits of p is
// p (d - the mean of d under p) + p - q.
TwinScore twin_gradient(const std::array<Row, 2>& logits, std::size_t vocabulary,
                        std::int32_t target, const TwinObjective& objective) {
  const Row first = logits[0];
  const Row second = logits[1];
  if (target < 0) {
    for_each_span(vocabulary, [&](Span span) ONMT_INLINE_LAMBDA {
      store(splat(0), first, span);
      store(splat(0), second, span);
    });
    return {};
  }
  const std::array twins{measure_twin(first, second, vocabulary),
                         measure_twin(second, first, vocabulary)};
  const Span at_target{.at = static_cast<std::size_t>(target), .count = 1};
  TwinScore score;
  for (std::size_t twin = 0; twin < 2; ++twin) {
    const float logit = hn::GetLane(load(logits[twin], at_target));
    score.negative_log_likelihood += (twins[twin].log_total - logit) / 2;
    score.correct += logit == twins[twin].largest ? 0.5F : 0;
  }
  const auto half = static_cast<float>(objective.scale / 2);
  const Floats pull = splat(half * static_cast<float>(objective.consistency / 2));
  const auto smoothing = static_cast<float>(objective.label_smoothing);
  const Floats spread = splat(half * smoothing / static_cast<float>(vocabulary));
  const Floats of_target = splat(half * (1 - smoothing));
  for_each_span(vocabulary, [&](Span span) ONMT_INLINE_LAMBDA {
    const Floats excess = hn::Sub(load(first, span), load(second, span));
    const Floats p = quick_exp(hn::Sub(load(first, span), splat(twins[0].log_total)));
    const Floats q = quick_exp(hn::Sub(load(second, span), splat(twins[1].log_total)));
    const auto is_target =
        hn::RebindMask(kFloats, hn::Eq(hn::Iota(kWords, static_cast<std::uint32_t>(span.at)),
                                       hn::Set(kWords, static_cast<std::uint32_t>(target))));
    const Floats wanted = hn::Add(spread, hn::IfThenElseZero(is_target, of_target));
    const auto gradient = [&](Floats own, Floats other, Floats centred) ONMT_INLINE_LAMBDA {
      return flush_tiny(hn::MulAdd(pull, hn::MulAdd(own, centred, hn::Sub(own, other)),
                                   hn::MulSub(own, splat(half), wanted)));
    };
    store(gradient(p, q, hn::Sub(excess, splat(twins[0].mean_excess))), first, span);
    store(gradient(q, p, hn::Sub(hn::Neg(excess), splat(twins[1].mean_excess))), second, span);
  });
  return score;
}

}  // namespace
}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onmt::ops::cpu {

HWY_EXPORT(transform_range);
HWY_EXPORT(sum_columns);
HWY_EXPORT(normalize_range);
HWY_EXPORT(backward_parts);
HWY_EXPORT(exponentiate);
HWY_EXPORT(join);
HWY_EXPORT(differentiate);
HWY_EXPORT(twin_gradient);

void transform_rows(const Matrix& output, const Matrix& input, const RowTransform& transform) {
  parallel_for(input.rows, input.grain(), [&](std::size_t begin, std::size_t end) {
    HWY_DYNAMIC_DISPATCH(transform_range)(output, input, transform, begin, end);
  });
}

void add_column_sums(const Matrix& sums, const Matrix& input) {
  parallel_for(input.columns, std::max<std::size_t>(64, 8192 / (input.rows + 1)),
               [&](std::size_t begin, std::size_t end) {
                 HWY_DYNAMIC_DISPATCH(sum_columns)(sums, input, begin, end);
               });
}

void normalize_rows(const Matrix& output, const NormInputs& norm, const Matrix& bias) {
  parallel_for(output.rows, output.grain(), [&](std::size_t begin, std::size_t end) {
    HWY_DYNAMIC_DISPATCH(normalize_range)(output, norm, bias, begin, end);
  });
}

void normalize_rows_backward(const Matrix& input_gradient, const Matrix& partial_sums,
                             const Matrix& output_gradient, const NormInputs& norm) {
  parallel_for(partial_sums.rows, 1, [&](std::size_t begin, std::size_t end) {
    HWY_DYNAMIC_DISPATCH(backward_parts)(input_gradient, partial_sums, output_gradient, norm, begin,
                                         end);
  });
}

void exponentiate_slice(const Matrix& terms, float* largest, float* totals, const Matrix& logits) {
  HWY_DYNAMIC_DISPATCH(exponentiate)(terms, largest, totals, logits);
}

void join_slices(float* row_largest, float* row_totals, const Matrix& largest,
                 const Matrix& totals) {
  // More threads make more slices, so this must not be left to one of them.
  parallel_for(largest.columns, std::max<std::size_t>(16, 2048 / largest.rows),
               [&](std::size_t begin, std::size_t end) {
                 const RowRange rows{.begin = begin, .count = end - begin};
                 HWY_DYNAMIC_DISPATCH(join)(row_largest + begin, row_totals + begin,
                                            largest.part({.count = largest.rows}, rows),
                                            totals.part({.count = totals.rows}, rows));
               });
}

void differentiate_slice(const Matrix& terms, const SliceGradient& gradient) {
  HWY_DYNAMIC_DISPATCH(differentiate)(terms, gradient);
}

TwinScore differentiate_twins(const std::array<Row, 2>& logits, std::size_t vocabulary,
                              std::int32_t target, const TwinObjective& objective) {
  return HWY_DYNAMIC_DISPATCH(twin_gradient)(logits, vocabulary, target, objective);
}

}  // namespace onmt::ops::cpu
#endif
