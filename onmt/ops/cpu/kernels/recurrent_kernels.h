#pragma once

#include <span>

#include "onmt/ops/base/types.h"
#include "onmt/ops/cpu/kernels/matrix.h"

// Kernels for one time step of an RNN: the element-wise part of its cells, and its attention to the
// source. onmt/ops/ops.h describes the shapes.
namespace onmt::ops::cpu {

struct CellInputs {
  Matrix from_input;
  Matrix from_state;
};

// What the backward pass needs of a step.
struct CellMemory {
  // [rows, 4 * width], written by the forward pass: the gates after their nonlinearity. A GRU's
  // fourth part is the candidate's share of `from_state`.
  Matrix gates;
  Matrix earlier;  // An LSTM's cell, or a GRU's hidden state, before the step.
};

struct LstmState {
  Matrix hidden;
  Matrix cell;
};

void lstm_forward(const LstmState& next, const CellInputs& inputs, const CellMemory& memory);
// Both inputs have the same gradient, `input_gradient`, which may overwrite `memory.gates`.
void lstm_backward(const Matrix& input_gradient, const Matrix& earlier_gradient,
                   const LstmState& next_gradient, const CellMemory& memory);

void gru_forward(const Matrix& next, const CellInputs& inputs, const CellMemory& memory);
void gru_backward(const CellInputs& input_gradients, const Matrix& earlier_gradient,
                  const Matrix& next_gradient, const CellMemory& memory);

struct SourceQueries {
  Matrix queries;
  Matrix keys;
  Matrix values;
  Matrix score_weight;               // One row; optional.
  std::span<const RowRange> ranges;  // The keys of each query.
};

void attend_to_source(const Matrix& context, const SourceQueries& inputs);

// Recomputes the probabilities. Writes the queries' gradient, and each query's part of the score
// weight's gradient as a row. Adds to the gradients of the keys and values, so the ranges must not
// overlap.
void attend_to_source_backward(const SourceQueries& gradients, const Matrix& context_gradient,
                               const SourceQueries& inputs);

}  // namespace onmt::ops::cpu
