#include "onmt/ops/cpu/norm_kernels.h"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onmt/ops/cpu/norm_kernels.cpp"
#include <hwy/foreach_target.h>

#include "onmt/ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {
namespace {

// The backward pass measures these again, which costs less than reading them from memory.
struct Moments {
  float mean;
  float inverse_deviation;

  [[nodiscard]] HWY_INLINE Floats standardize(Floats values) const {
    return hn::Mul(hn::Sub(values, splat(mean)), splat(inverse_deviation));
  }
};

HWY_INLINE Moments measure(Row input, const Norm& norm) {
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

void normalize_range(const Matrix& output, const Norm& norm, const Matrix& bias, std::size_t begin,
                     std::size_t end) {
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
                             const Norm& norm) {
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
                    const Matrix& output_gradient, const Norm& norm, std::size_t begin,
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

}  // namespace
}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onmt::ops::cpu {

HWY_EXPORT(normalize_range);
HWY_EXPORT(backward_parts);

void normalize_rows(const Matrix& output, const Norm& norm, const Matrix& bias) {
  parallel_for(output.rows, output.grain(), [&](std::size_t begin, std::size_t end) {
    HWY_DYNAMIC_DISPATCH(normalize_range)(output, norm, bias, begin, end);
  });
}

void normalize_rows_backward(const Matrix& input_gradient, const Matrix& partial_sums,
                             const Matrix& output_gradient, const Norm& norm) {
  parallel_for(partial_sums.rows, 1, [&](std::size_t begin, std::size_t end) {
    HWY_DYNAMIC_DISPATCH(backward_parts)(input_gradient, partial_sums, output_gradient, norm, begin,
                                         end);
  });
}

}  // namespace onmt::ops::cpu
#endif
