#include "onmt/model/rnn/recurrence.h"

namespace onmt {

ParameterRole role_of_gates(const RnnOptions& options) {
  return options.cell == RnnCell::lstm ? ParameterRole::lstm_gates : ParameterRole::gru_gates;
}

CellWeights add_cell(ParameterSet& parameters, const std::string& name, const RnnOptions& options,
                     std::int64_t input_width, std::int64_t width) {
  const std::int64_t rows = options.gates() * width;
  const auto add = [&](const std::string& part, std::int64_t columns) -> ops::Linear {
    return {
        .weight = parameters.add(name + part + ".weight", role_of_gates(options), {rows, columns}),
        .bias = parameters.add(name + part + ".bias", role_of_gates(options), {rows})};
  };
  return {.input = add(".input", input_width), .state = add(".state", width)};
}

ops::RecurrentState next_state(const at::Tensor& from_input, const at::Tensor& from_state,
                               const ops::RecurrentState& state) {
  return state.cell.defined() ? ops::lstm_step(from_input, from_state, state.cell)
                              : ops::gru_step(from_input, from_state, state.hidden);
}

at::Tensor first_rows(const at::Tensor& matrix, std::int64_t count) {
  // Even a slice of all rows would cost a copy of its gradient.
  return matrix.size(0) == count ? matrix : matrix.narrow(0, 0, count);
}

}  // namespace onmt
