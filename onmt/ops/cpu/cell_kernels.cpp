#include "onmt/ops/cpu/cell_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onmt/ops/cpu/cell_kernels.cpp"
#include <hwy/foreach_target.h>

#include "onmt/ops/cpu/nonlinear-inl.h"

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

}  // namespace
}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onmt::ops::cpu {

HWY_EXPORT(lstm_forward_row);
HWY_EXPORT(lstm_backward_row);
HWY_EXPORT(gru_forward_row);
HWY_EXPORT(gru_backward_row);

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

}  // namespace onmt::ops::cpu
#endif
