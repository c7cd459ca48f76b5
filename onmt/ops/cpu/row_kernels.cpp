#include "onmt/ops/cpu/row_kernels.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onmt/ops/cpu/row_kernels.cpp"
#include <hwy/foreach_target.h>

#include "onmt/ops/cpu/simd-inl.h"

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

}  // namespace
}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onmt::ops::cpu {

HWY_EXPORT(transform_range);
HWY_EXPORT(sum_columns);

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

}  // namespace onmt::ops::cpu
#endif
