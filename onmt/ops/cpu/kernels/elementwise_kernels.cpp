#include "onmt/ops/cpu/kernels/kernels.h"

#include <algorithm>
#include <numeric>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onmt/ops/cpu/kernels/elementwise_kernels.cpp"
#include <hwy/foreach_target.h>

#include "onmt/ops/cpu/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {
namespace {

// Each activation is x * share(x). Returns the share, and sets `slope` to its derivative.
HWY_INLINE Floats share_of(Smooth function, Floats x, Floats& slope) {
  if (function == Smooth::gelu) return normal_below(x, slope);
  if (function == Smooth::gelu_tanh) {
    const Floats square = hn::Mul(x, x);
    const Floats share =
        sigmoid(hn::Mul(x, hn::MulAdd(square, splat(kGeluCubic), splat(kGeluLinear))));
    slope = hn::Mul(sigmoid_slope(share),
                    hn::MulAdd(square, splat(3 * kGeluCubic), splat(kGeluLinear)));
    return share;
  }
  const Floats share = sigmoid(x);
  slope = sigmoid_slope(share);
  return share;
}

void activate_row(const Matrix& output, const ActivationInputs& activation, std::size_t row) {
  const DropoutMask dropout(activation.dropout, row);
  for_each_span(output.columns, [&](Span span) ONMT_INLINE_LAMBDA {
    const Floats x = load(activation.input.row(row), span);
    Floats slope = splat(0);
    Floats value = hn::Mul(x, share_of(activation.function, x, slope));
    if (activation.up_projection.exists())
      value = hn::Mul(value, load(activation.up_projection.row(row), span));
    store(dropout.apply(value, span.at), output.row(row), span);
  });
}

void activate_row_backward(const Matrix& input_gradient, const Matrix& up_projection_gradient,
                           const Matrix& output_gradient, const ActivationInputs& activation,
                           std::size_t row) {
  const DropoutMask dropout(activation.dropout, row);
  for_each_span(input_gradient.columns, [&](Span span) ONMT_INLINE_LAMBDA {
    const Floats x = load(activation.input.row(row), span);
    Floats slope = splat(0);
    const Floats share = share_of(activation.function, x, slope);
    Floats gradient = dropout.apply(load(output_gradient.row(row), span), span.at);
    if (activation.up_projection.exists()) {
      store(flush_tiny(hn::Mul(gradient, hn::Mul(x, share))), up_projection_gradient.row(row),
            span);
      gradient = hn::Mul(gradient, load(activation.up_projection.row(row), span));
    }
    store(flush_tiny(hn::Mul(gradient, hn::MulAdd(x, slope, share))), input_gradient.row(row),
          span);
  });
}

void rotate_row(const Matrix& output, const RotationInputs& rotation, std::size_t row) {
  const Row from = rotation.input.row(row);
  const Row to = output.row(row);
  const std::size_t pairs = rotation.sines.columns;
  const auto copy = [&](std::size_t begin, std::size_t end) ONMT_INLINE_LAMBDA {
    for_each_span(end - begin, [&](Span span) ONMT_INLINE_LAMBDA {
      store(load(from.from(begin), span), to.from(begin), span);
    });
  };
  const std::size_t first_value = rotation.heads * rotation.head_width;
  for (std::size_t head = 0; head < first_value; head += rotation.head_width) {
    for_each_span(pairs, [&](Span span) ONMT_INLINE_LAMBDA {
      const Floats sine = hn::Mul(load(rotation.sines.row(row), span), splat(rotation.direction));
      const Floats cosine = load(rotation.cosines.row(row), span);
      const Floats first = load(from.from(head), span);
      const Floats second = load(from.from(head + pairs), span);
      store(hn::NegMulAdd(second, sine, hn::Mul(first, cosine)), to.from(head), span);
      store(hn::MulAdd(first, sine, hn::Mul(second, cosine)), to.from(head + pairs), span);
    });
    copy(head + (2 * pairs), head + rotation.head_width);
  }
  copy(first_value, output.columns);
}

void embed_range(const Matrix& output, const Matrix& table, const Lookup& lookup,
                 const Matrix& position_table, std::span<const std::int32_t> positions,
                 std::size_t begin, std::size_t end) {
  const Floats scale = splat(lookup.scale);
  for (std::size_t row = begin; row < end; ++row) {
    const Row token = table.row(static_cast<std::size_t>(lookup.ids[row]));
    const Row position = position_table.row(static_cast<std::size_t>(positions[row]));
    const Row to = output.row(row);
    const DropoutMask dropout(lookup.dropout, row);
    for_each_span(output.columns, [&](Span span) ONMT_INLINE_LAMBDA {
      const Floats sum = hn::MulAdd(load(token, span), scale, load_or_zero(position, span));
      store(dropout.apply(sum, span.at), to, span);
    });
  }
}

// Ids are hashed into classes. This takes the rows whose id falls in the classes [begin, end), so
// no two threads write to the same row of the table.
void scatter_classes(const Matrix& table_gradient, const Matrix& output_gradient,
                     const Lookup& lookup, std::size_t classes, std::size_t begin,
                     std::size_t end) {
  const Floats scale = splat(lookup.scale);
  for (std::size_t row = 0; row < output_gradient.rows; ++row) {
    const auto id = static_cast<std::size_t>(lookup.ids[row]);
    const std::size_t id_class = hash32(static_cast<std::uint32_t>(id)) % classes;
    if (id_class < begin || id_class >= end) continue;
    const Row from = output_gradient.row(row);
    const Row to = table_gradient.row(id);
    const DropoutMask dropout(lookup.dropout, row);
    for_each_span(output_gradient.columns, [&](Span span) ONMT_INLINE_LAMBDA {
      store(hn::MulAdd(dropout.apply(load(from, span), span.at), scale, load(to, span)), to, span);
    });
  }
}

float sum_part(Row values, std::size_t count) {
  Floats sum = splat(0);
  for_each_span(count, [&](Span span) ONMT_INLINE_LAMBDA {
    const Floats value = load(values, span);
    sum = hn::MulAdd(value, value, sum);
  });
  return sum_of(sum);
}

void adam_part(const AdamBuffers& buffers, AdamFactors factors, std::size_t begin,
               std::size_t end) {
  const auto floats = [&](const Matrix& buffer) {
    return static_cast<float*>(buffer.start.data) + begin;
  };
  float* values = floats(buffers.value);
  float* gradients = floats(buffers.gradient);
  float* means = floats(buffers.mean);
  float* squares = floats(buffers.mean_square);
  const Row compute_weight =
      buffers.compute_weight.exists() ? buffers.compute_weight.start.from(begin) : Row{};
  for_each_span(end - begin, [&](Span span) ONMT_INLINE_LAMBDA {
    const Floats earlier = load(values, span);
    const Floats gradient = hn::MulAdd(load(gradients, span), splat(factors.gradient_scale),
                                       hn::Mul(earlier, splat(factors.penalty)));
    Floats mean = load(means, span);
    Floats square = load(squares, span);
    mean = flush_tiny(hn::MulAdd(hn::Sub(gradient, mean), splat(factors.mean_rate), mean));
    square = flush_tiny(
        hn::MulAdd(hn::MulSub(gradient, gradient, square), splat(factors.square_rate), square));
    const Floats root =
        hn::MulAdd(hn::Sqrt(square), splat(factors.root_correction), splat(factors.epsilon));
    const Floats value = hn::NegMulAdd(hn::Div(mean, root), splat(factors.step_size),
                                       hn::Mul(earlier, splat(factors.kept)));
    store(mean, means, span);
    store(square, squares, span);
    store(value, values, span);
    store(splat(0), gradients, span);
    if (compute_weight.data != nullptr) store(value, compute_weight, span);
  });
}

}  // namespace
}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onmt::ops::cpu {

HWY_EXPORT(activate_row);
HWY_EXPORT(activate_row_backward);
HWY_EXPORT(rotate_row);
HWY_EXPORT(embed_range);
HWY_EXPORT(scatter_classes);
HWY_EXPORT(sum_part);
HWY_EXPORT(adam_part);

void activate_rows(const Matrix& output, const ActivationInputs& activation) {
  for_each_row(output, [&](std::size_t row) {
    HWY_DYNAMIC_DISPATCH(activate_row)(output, activation, row);
  });
}

void activate_rows_backward(const Matrix& input_gradient, const Matrix& up_projection_gradient,
                            const Matrix& output_gradient, const ActivationInputs& activation) {
  for_each_row(input_gradient, [&](std::size_t row) {
    HWY_DYNAMIC_DISPATCH(activate_row_backward)(input_gradient, up_projection_gradient,
                                                output_gradient, activation, row);
  });
}

void rotate_rows(const Matrix& output, const RotationInputs& rotation) {
  for_each_row(output,
               [&](std::size_t row) { HWY_DYNAMIC_DISPATCH(rotate_row)(output, rotation, row); });
}

void embed_rows(const Matrix& output, const Matrix& table, const Lookup& lookup,
                const Matrix& position_table, std::span<const std::int32_t> positions) {
  parallel_for(output.rows, output.grain(), [&](std::size_t begin, std::size_t end) {
    HWY_DYNAMIC_DISPATCH(embed_range)(output, table, lookup, position_table, positions, begin, end);
  });
}

void add_embedding_gradients(const Matrix& table_gradient, const Matrix& output_gradient,
                             const Lookup& lookup) {
  constexpr std::size_t kClasses = 64;
  parallel_for(kClasses, 1, [&](std::size_t begin, std::size_t end) {
    HWY_DYNAMIC_DISPATCH(scatter_classes)(table_gradient, output_gradient, lookup, kClasses, begin,
                                          end);
  });
}

double sum_squares(const Matrix& values) {
  constexpr std::size_t kPart = 4096;
  std::vector<double> sums((values.columns + kPart - 1) / kPart);
  parallel_for(sums.size(), 4, [&](std::size_t begin, std::size_t end) {
    for (std::size_t part = begin; part < end; ++part) {
      sums[part] = HWY_DYNAMIC_DISPATCH(sum_part)(values.start.from(part * kPart),
                                                  std::min(kPart, values.columns - (part * kPart)));
    }
  });
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

void apply_adam(std::span<const AdamBuffers> all, const AdamFactors& factors) {
  std::size_t elements = 0;
  for (const AdamBuffers& buffers : all) elements += buffers.value.columns;
  parallel_for(elements, 4096, [&](std::size_t begin, std::size_t end) {
    for (std::size_t first = 0; const AdamBuffers& buffers : all) {
      const std::size_t from = std::max(begin, first);
      const std::size_t to = std::min(end, first + buffers.value.columns);
      if (from < to) HWY_DYNAMIC_DISPATCH(adam_part)(buffers, factors, from - first, to - first);
      first += buffers.value.columns;
    }
  });
}

}  // namespace onmt::ops::cpu
#endif
