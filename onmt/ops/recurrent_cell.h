#pragma once

#include <ATen/core/Tensor.h>

// One step of a recurrent layer. `from_input` and `from_state` are the two linear layers' results,
// [rows, gates * width], of one type, with the gates in PyTorch's order.
namespace onmt::ops {

// Each is [rows, width], fp32.
struct RecurrentState {
  at::Tensor hidden;
  at::Tensor cell;  // Undefined in a GRU.
};

// Input, forget, candidate, output.
RecurrentState lstm_step(const at::Tensor& from_input, const at::Tensor& from_state,
                         const at::Tensor& cell);

// Reset, update, candidate.
RecurrentState gru_step(const at::Tensor& from_input, const at::Tensor& from_state,
                        const at::Tensor& hidden);

}  // namespace onmt::ops
