// The CUDA forms of recurrent cells.

#include "onmt/ops/base/record.h"
#include "onmt/ops/cuda/backend.h"

namespace onmt::ops::cuda {
namespace {

// As many matrices of the state's shape, side by side.
at::Tensor states_like(const at::Tensor& state, std::int64_t count = 1,
                       at::ScalarType type = at::kFloat) {
  return empty_beside(state, {state.size(0), count * state.size(1)}, type);
}

RecurrentState lstm_step(const at::Tensor& from_input, const at::Tensor& from_state,
                         const at::Tensor& cell) {
  const at::Tensor gates = states_like(cell, 4);
  const RecurrentState next{.hidden = states_like(cell), .cell = states_like(cell)};
  launch(LstmCell{{.hidden = view(next.hidden),
                   .cell = view(next.cell),
                   .from_input = view(from_input),
                   .from_state = view(from_state),
                   .gates = view(gates),
                   .earlier = view(cell)}});
  const auto backward = [gates, cell, type = from_input.scalar_type()](
                            const at::Tensor& of_hidden, const at::Tensor& of_cell) -> Operands {
    const at::Tensor of_gates = states_like(cell, 4, type);
    const at::Tensor of_earlier = states_like(cell);
    launch(LstmCellBackward{{.hidden = view(of_hidden),
                             .cell = view(of_cell),
                             .from_input = view(of_gates),
                             .gates = view(gates),
                             .earlier = view(cell),
                             .earlier_gradient = view(of_earlier)}});
    return {of_gates, of_gates, of_earlier};
  };
  const auto [hidden, new_cell] =
      record_pair(next.hidden, next.cell, {from_input, from_state, cell},
                  /*trains_parameters=*/false, backward);
  return {.hidden = hidden, .cell = new_cell};
}

RecurrentState gru_step(const at::Tensor& from_input, const at::Tensor& from_state,
                        const at::Tensor& hidden) {
  const at::Tensor gates = states_like(hidden, 4);
  const at::Tensor next = states_like(hidden);
  launch(GruCell{{.hidden = view(next),
                  .from_input = view(from_input),
                  .from_state = view(from_state),
                  .gates = view(gates),
                  .earlier = view(hidden)}});
  const auto backward = [gates, hidden,
                         type = from_input.scalar_type()](const at::Tensor& gradient) {
    Operands results{states_like(hidden, 3, type), states_like(hidden, 3, type),
                     states_like(hidden)};
    launch(GruCellBackward{{.hidden = view(gradient),
                            .from_input = view(results[0]),
                            .from_state = view(results[1]),
                            .gates = view(gates),
                            .earlier = view(hidden),
                            .earlier_gradient = view(results[2])}});
    return results;
  };
  return {.hidden = record(next, {from_input, from_state, hidden}, /*trains_parameters=*/false,
                           backward)};
}

at::Tensor ssru(const at::Tensor& projected, const AttentionLayout& layout) {
  const at::Tensor groups = groups_on(projected.device(), layout);
  const at::Tensor cells =
      empty_beside(projected, {projected.size(0), projected.size(1) / 2}, at::kFloat);
  const at::Tensor output = states_like(cells, 1, projected.scalar_type());
  const Ssru arguments{.output = view(output),
                       .projected = view(projected),
                       .cells = view(cells),
                       .groups = indices_in(groups),
                       .group_count = static_cast<int>(layout.groups.size())};
  launch(arguments);
  return record(output, {projected}, /*trains_parameters=*/false,
                [arguments, projected, cells, groups](const at::Tensor& gradient) -> Operands {
                  const at::Tensor result = states_like(cells, 2, projected.scalar_type());
                  SsruBackward backward{arguments, view(result)};
                  backward.output = view(gradient);
                  launch(backward);
                  return {result};
                });
}

}  // namespace

void add_recurrent_ops(Backend& backend) {
  backend.lstm_step = cuda::lstm_step;
  backend.gru_step = cuda::gru_step;
  backend.ssru = cuda::ssru;
}

}  // namespace onmt::ops::cuda
