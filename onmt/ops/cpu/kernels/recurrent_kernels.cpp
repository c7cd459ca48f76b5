#include "onmt/ops/cpu/kernels/kernels.h"

#include <algorithm>
#include <cmath>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onmt/ops/cpu/kernels/recurrent_kernels.cpp"
#include <hwy/foreach_target.h>

#include "onmt/ops/cpu/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {
namespace {

// One row of a matrix whose gates lie side by side.
struct Gates {
  Row row;
  std::size_t width;

  [[nodiscard]] HWY_INLINE Floats get(std::size_t gate, Span span) const {
    return load(row.from(gate * width), span);
  }
  HWY_INLINE void set(std::size_t gate, Span span, Floats values) const {
    store(values, row.from(gate * width), span);
  }
  // A gradient that fades over many steps would end in denormal numbers.
  HWY_INLINE void set_gradient(std::size_t gate, Span span, Floats values) const {
    set(gate, span, flush_tiny(values));
  }
};

void lstm_forward_row(const LstmState& next, const CellInputs& inputs, const CellMemory& memory,
                      std::size_t row) {
  const std::size_t width = memory.earlier.columns;
  const Gates own{.row = inputs.from_input.row(row), .width = width};
  const Gates earlier{.row = inputs.from_state.row(row), .width = width};
  const Gates gates{.row = memory.gates.row(row), .width = width};
  for_each_span(width, [&](Span span) ONMT_INLINE_LAMBDA {
    const auto sum = [&](std::size_t gate) ONMT_INLINE_LAMBDA {
      return hn::Add(own.get(gate, span), earlier.get(gate, span));
    };
    const Floats input = sigmoid(sum(0));
    const Floats forget = sigmoid(sum(1));
    const Floats candidate = tanh_of(sum(2));
    const Floats output = sigmoid(sum(3));
    const Floats cell =
        hn::MulAdd(input, candidate, hn::Mul(forget, load(memory.earlier.row(row), span)));
    gates.set(0, span, input);
    gates.set(1, span, forget);
    gates.set(2, span, candidate);
    gates.set(3, span, output);
    store(cell, next.cell.row(row), span);
    store(hn::Mul(output, tanh_of(cell)), next.hidden.row(row), span);
  });
}

void lstm_backward_row(const Matrix& input_gradient, const Matrix& earlier_gradient,
                       const LstmState& next_gradient, const CellMemory& memory, std::size_t row) {
  const std::size_t width = memory.earlier.columns;
  const Gates gates{.row = memory.gates.row(row), .width = width};
  const Gates results{.row = input_gradient.row(row), .width = width};
  for_each_span(width, [&](Span span) ONMT_INLINE_LAMBDA {
    const Floats input = gates.get(0, span);
    const Floats forget = gates.get(1, span);
    const Floats candidate = gates.get(2, span);
    const Floats output = gates.get(3, span);
    const Floats earlier = load(memory.earlier.row(row), span);
    const Floats squashed = tanh_of(hn::MulAdd(input, candidate, hn::Mul(forget, earlier)));
    const Floats of_hidden = load(next_gradient.hidden.row(row), span);
    const Floats of_cell = hn::MulAdd(hn::Mul(of_hidden, output), tanh_slope(squashed),
                                      load(next_gradient.cell.row(row), span));
    results.set_gradient(0, span, hn::Mul(hn::Mul(of_cell, candidate), sigmoid_slope(input)));
    results.set_gradient(1, span, hn::Mul(hn::Mul(of_cell, earlier), sigmoid_slope(forget)));
    results.set_gradient(2, span, hn::Mul(hn::Mul(of_cell, input), tanh_slope(candidate)));
    results.set_gradient(3, span, hn::Mul(hn::Mul(of_hidden, squashed), sigmoid_slope(output)));
    store(flush_tiny(hn::Mul(of_cell, forget)), earlier_gradient.row(row), span);
  });
}

void gru_forward_row(const Matrix& next, const CellInputs& inputs, const CellMemory& memory,
                     std::size_t row) {
  const std::size_t width = memory.earlier.columns;
  const Gates own{.row = inputs.from_input.row(row), .width = width};
  const Gates earlier{.row = inputs.from_state.row(row), .width = width};
  const Gates gates{.row = memory.gates.row(row), .width = width};
  for_each_span(width, [&](Span span) ONMT_INLINE_LAMBDA {
    const Floats reset = sigmoid(hn::Add(own.get(0, span), earlier.get(0, span)));
    const Floats update = sigmoid(hn::Add(own.get(1, span), earlier.get(1, span)));
    const Floats recalled = earlier.get(2, span);
    const Floats candidate = tanh_of(hn::MulAdd(reset, recalled, own.get(2, span)));
    gates.set(0, span, reset);
    gates.set(1, span, update);
    gates.set(2, span, candidate);
    gates.set(3, span, recalled);
    store(hn::MulAdd(update, hn::Sub(load(memory.earlier.row(row), span), candidate), candidate),
          next.row(row), span);
  });
}

void gru_backward_row(const CellInputs& input_gradients, const Matrix& earlier_gradient,
                      const Matrix& next_gradient, const CellMemory& memory, std::size_t row) {
  const std::size_t width = memory.earlier.columns;
  const Gates gates{.row = memory.gates.row(row), .width = width};
  const Gates own{.row = input_gradients.from_input.row(row), .width = width};
  const Gates earlier{.row = input_gradients.from_state.row(row), .width = width};
  for_each_span(width, [&](Span span) ONMT_INLINE_LAMBDA {
    const Floats reset = gates.get(0, span);
    const Floats update = gates.get(1, span);
    const Floats candidate = gates.get(2, span);
    const Floats gradient = load(next_gradient.row(row), span);
    const Floats of_candidate =
        hn::Mul(hn::NegMulAdd(gradient, update, gradient), tanh_slope(candidate));
    const Floats of_reset =
        hn::Mul(hn::Mul(of_candidate, gates.get(3, span)), sigmoid_slope(reset));
    const Floats change = hn::Sub(load(memory.earlier.row(row), span), candidate);
    const Floats of_update = hn::Mul(hn::Mul(gradient, change), sigmoid_slope(update));
    own.set_gradient(0, span, of_reset);
    own.set_gradient(1, span, of_update);
    own.set_gradient(2, span, of_candidate);
    earlier.set_gradient(0, span, of_reset);
    earlier.set_gradient(1, span, of_update);
    earlier.set_gradient(2, span, hn::Mul(of_candidate, reset));
    store(flush_tiny(hn::Mul(gradient, update)), earlier_gradient.row(row), span);
  });
}

// `earlier` has no data at a sentence's start.
void ssru_row(Row output, Row cell, Row earlier, Row projected, std::size_t width) {
  const Gates own{.row = projected, .width = width};
  for_each_span(width, [&](Span span) ONMT_INLINE_LAMBDA {
    const Floats candidate = own.get(0, span);
    const Floats next = hn::MulAdd(sigmoid(own.get(1, span)),
                                   hn::Sub(load_or_zero(earlier, span), candidate), candidate);
    store(next, cell, span);
    store(relu(next), output, span);
  });
}

void ssru_sentence_backward(const Matrix& projected_gradient, const Matrix& output_gradient,
                            const SsruInputs& inputs, RowRange rows) {
  const std::size_t width = inputs.cells.columns;
  for_each_span(width, [&](Span span) ONMT_INLINE_LAMBDA {
    Floats from_later = splat(0);
    for (std::size_t row = rows.end(); row-- > rows.begin;) {
      const Gates own{.row = inputs.projected.row(row), .width = width};
      const Gates results{.row = projected_gradient.row(row), .width = width};
      const Floats forget = sigmoid(own.get(1, span));
      const Floats earlier = row == rows.begin ? splat(0) : load(inputs.cells.row(row - 1), span);
      const Floats of_cell = hn::Add(from_later, gated(load(output_gradient.row(row), span),
                                                       load(inputs.cells.row(row), span), 1));
      results.set_gradient(0, span, hn::NegMulAdd(of_cell, forget, of_cell));
      results.set_gradient(
          1, span,
          hn::Mul(hn::Mul(of_cell, hn::Sub(earlier, own.get(0, span))), sigmoid_slope(forget)));
      from_later = flush_tiny(hn::Mul(of_cell, forget));
    }
  });
}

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

HWY_EXPORT(lstm_forward_row);
HWY_EXPORT(lstm_backward_row);
HWY_EXPORT(gru_forward_row);
HWY_EXPORT(gru_backward_row);
HWY_EXPORT(ssru_row);
HWY_EXPORT(ssru_sentence_backward);
HWY_EXPORT(attend_row);
HWY_EXPORT(attend_row_backward);

void lstm_forward(const LstmState& next, const CellInputs& inputs, const CellMemory& memory) {
  for_each_row(memory.gates, [&](std::size_t row) {
    HWY_DYNAMIC_DISPATCH(lstm_forward_row)(next, inputs, memory, row);
  });
}

void lstm_backward(const Matrix& input_gradient, const Matrix& earlier_gradient,
                   const LstmState& next_gradient, const CellMemory& memory) {
  for_each_row(memory.gates, [&](std::size_t row) {
    HWY_DYNAMIC_DISPATCH(lstm_backward_row)(input_gradient, earlier_gradient, next_gradient, memory,
                                            row);
  });
}

void gru_forward(const Matrix& next, const CellInputs& inputs, const CellMemory& memory) {
  for_each_row(memory.gates, [&](std::size_t row) {
    HWY_DYNAMIC_DISPATCH(gru_forward_row)(next, inputs, memory, row);
  });
}

void gru_backward(const CellInputs& input_gradients, const Matrix& earlier_gradient,
                  const Matrix& next_gradient, const CellMemory& memory) {
  for_each_row(memory.gates, [&](std::size_t row) {
    HWY_DYNAMIC_DISPATCH(gru_backward_row)(input_gradients, earlier_gradient, next_gradient, memory,
                                           row);
  });
}

void ssru_forward(const Matrix& output, const SsruInputs& inputs) {
  parallel_for(inputs.sentences.size(), 1, [&](std::size_t begin, std::size_t end) {
    for (const AttentionGroup& sentence : inputs.sentences.subspan(begin, end - begin)) {
      Row earlier;
      for (std::size_t row = sentence.queries.begin; row < sentence.queries.end(); ++row) {
        HWY_DYNAMIC_DISPATCH(ssru_row)(output.row(row), inputs.cells.row(row), earlier,
                                       inputs.projected.row(row), output.columns);
        earlier = inputs.cells.row(row);
      }
    }
  });
}

void ssru_backward(const Matrix& projected_gradient, const Matrix& output_gradient,
                   const SsruInputs& inputs) {
  parallel_for(inputs.sentences.size(), 1, [&](std::size_t begin, std::size_t end) {
    for (const AttentionGroup& sentence : inputs.sentences.subspan(begin, end - begin)) {
      HWY_DYNAMIC_DISPATCH(ssru_sentence_backward)(projected_gradient, output_gradient, inputs,
                                                   sentence.queries);
    }
  });
}

void ssru_step(const Matrix& output, const Matrix& projected, const Matrix& cache,
               std::span<const std::int32_t> previous_rows, std::span<const std::int32_t> rows) {
  const auto cell_in = [&](std::int32_t row) {
    return row < 0 ? Row{} : cache.row(static_cast<std::size_t>(row));
  };
  for_each_row(output, [&](std::size_t row) {
    HWY_DYNAMIC_DISPATCH(ssru_row)(output.row(row), cell_in(rows[row]), cell_in(previous_rows[row]),
                                   projected.row(row), output.columns);
  });
}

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
