#pragma once

#include <string>
#include <vector>

#include "onmt/model/parameter_set.h"
#include "onmt/ops/recurrent_cell.h"

// What an RNN's encoder and decoder share.
namespace onmt {

// One direction of one LSTM or GRU layer. Both have a bias, as in PyTorch.
struct CellWeights {
  ops::Linear input;
  ops::Linear state;
};

CellWeights add_cell(ParameterSet& parameters, const std::string& name, const RnnOptions& options,
                     std::int64_t input_width, std::int64_t width);
ParameterRole role_of_gates(const RnnOptions& options);

ops::RecurrentState next_state(const at::Tensor& from_input, const at::Tensor& from_state,
                               const ops::RecurrentState& state);

// The same function of both parts, or of a GRU's one.
template <class Function>
ops::RecurrentState map_state(const ops::RecurrentState& state, const Function& function) {
  return {.hidden = function(state.hidden),
          .cell = state.cell.defined() ? function(state.cell) : at::Tensor()};
}

at::Tensor first_rows(const at::Tensor& matrix, std::int64_t count);

struct EncodedSource {
  at::Tensor memory;                        // [source rows, hidden_size], fp32.
  std::vector<ops::RecurrentState> states;  // By layer: [sentences, hidden_size].
};

}  // namespace onmt
