#include "onmt/ops/recurrent_cell.h"

#include <ATen/ops/empty.h>

#include "onmt/ops/cpu/cell_kernels.h"
#include "onmt/ops/plain.h"
#include "onmt/ops/record.h"

namespace onmt::ops {
namespace {

RecurrentState plain_lstm_step(const at::Tensor& from_input, const at::Tensor& from_state,
                               const at::Tensor& cell) {
  const auto gates = from_input.add(from_state).chunk(4, 1);
  const at::Tensor next = gates[1].sigmoid().mul(cell).addcmul(gates[0].sigmoid(), gates[2].tanh());
  return {.hidden = gates[3].sigmoid().mul(next.tanh()), .cell = next};
}

at::Tensor plain_gru_step(const at::Tensor& from_input, const at::Tensor& from_state,
                          const at::Tensor& hidden) {
  const auto own = from_input.chunk(3, 1);
  const auto earlier = from_state.chunk(3, 1);
  const at::Tensor reset = own[0].add(earlier[0]).sigmoid();
  const at::Tensor update = own[1].add(earlier[1]).sigmoid();
  // The copy lets go of the other two gates.
  const at::Tensor candidate = own[2].add(reset.mul(earlier[2].clone())).tanh();
  return candidate.addcmul(update, hidden.sub(candidate));
}

at::Tensor gates_like(const at::Tensor& state, std::int64_t gates, at::ScalarType type) {
  return at::empty({state.size(0), gates * state.size(1)}, type);
}

}  // namespace

RecurrentState lstm_step(const at::Tensor& from_input, const at::Tensor& from_state,
                         const at::Tensor& cell) {
  if (uses_plain_form(cell))
    return plain_lstm_step(from_input.to(at::kFloat), from_state.to(at::kFloat), cell);
  const at::Tensor gates = gates_like(cell, 4, at::kFloat);
  const at::Tensor both = at::empty({2, cell.size(0), cell.size(1)});
  cpu::lstm_forward({.hidden = cpu::view(both[0]), .cell = cpu::view(both[1])},
                    {.from_input = cpu::view(from_input), .from_state = cpu::view(from_state)},
                    {.gates = cpu::view(gates), .earlier = cpu::view(cell)});
  const auto backward = [gates, cell,
                         type = from_input.scalar_type()](const at::Tensor& gradient) -> Operands {
    // The gates are not needed again.
    const at::Tensor of_gates = type == at::kFloat ? gates : gates_like(cell, 4, type);
    const at::Tensor of_cell = at::empty(cell.sizes());
    cpu::lstm_backward(cpu::view(of_gates), cpu::view(of_cell),
                       {.hidden = cpu::view(gradient[0]), .cell = cpu::view(gradient[1])},
                       {.gates = cpu::view(gates), .earlier = cpu::view(cell)});
    return {of_gates, of_gates, of_cell};
  };
  const auto states =
      record(both, {from_input, from_state, cell}, /*trains_parameters=*/false, backward).unbind();
  return {.hidden = states[0], .cell = states[1]};
}

RecurrentState gru_step(const at::Tensor& from_input, const at::Tensor& from_state,
                        const at::Tensor& hidden) {
  if (uses_plain_form(hidden))
    return {.hidden = plain_gru_step(from_input.to(at::kFloat), from_state.to(at::kFloat), hidden)};
  const at::Tensor gates = gates_like(hidden, 4, at::kFloat);
  const at::Tensor next = at::empty(hidden.sizes());
  cpu::gru_forward(cpu::view(next),
                   {.from_input = cpu::view(from_input), .from_state = cpu::view(from_state)},
                   {.gates = cpu::view(gates), .earlier = cpu::view(hidden)});
  const auto backward = [gates, hidden,
                         type = from_input.scalar_type()](const at::Tensor& gradient) {
    Operands results{gates_like(hidden, 3, type), gates_like(hidden, 3, type),
                     at::empty(hidden.sizes())};
    cpu::gru_backward({.from_input = cpu::view(results[0]), .from_state = cpu::view(results[1])},
                      cpu::view(results[2]), cpu::view(gradient),
                      {.gates = cpu::view(gates), .earlier = cpu::view(hidden)});
    return results;
  };
  return {.hidden = record(next, {from_input, from_state, hidden}, /*trains_parameters=*/false,
                           backward)};
}

}  // namespace onmt::ops
