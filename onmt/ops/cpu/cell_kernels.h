#pragma once

#include "onmt/ops/cpu/matrix.h"

// The element-wise part of ops/recurrent_cell.h.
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
// `input_gradient` is that of both inputs, and may be `memory.gates`.
void lstm_backward(const Matrix& input_gradient, const Matrix& earlier_gradient,
                   const LstmState& next_gradient, const CellMemory& memory);

void gru_forward(const Matrix& next, const CellInputs& inputs, const CellMemory& memory);
void gru_backward(const CellInputs& input_gradients, const Matrix& earlier_gradient,
                  const Matrix& next_gradient, const CellMemory& memory);

}  // namespace onmt::ops::cpu
