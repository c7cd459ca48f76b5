#pragma once

#include "onmt/ops/cuda/kernels/common.cuh"

// Recurrent cells, each as one kernel. In an LSTM and a GRU, a thread takes one unit of one row.
namespace onmt::ops::cuda {

struct Unit {
  int row, column, width;

  ONMT_DEVICE explicit Unit(const Cell& kernel) : width(kernel.earlier.columns) {
    const std::int64_t index = (std::int64_t{block_index()} * Cell::kThreads) + thread_index();
    row = static_cast<int>(index / width);
    column = static_cast<int>(index % width);
  }

  [[nodiscard]] ONMT_DEVICE float get(const Matrix& matrix, int gate = 0) const {
    return load(matrix, row, (gate * width) + column);
  }
  ONMT_DEVICE void set(const Matrix& matrix, int gate, float value) const {
    store(matrix, row, (gate * width) + column, value);
  }
  [[nodiscard]] ONMT_DEVICE float before_activation(const Cell& kernel, int gate) const {
    return get(kernel.from_input, gate) + get(kernel.from_state, gate);
  }
  [[nodiscard]] ONMT_DEVICE Quad gates(const Cell& kernel) const {
    Quad all{};
    ONMT_EACH_OF_FOUR(gate) all[gate] = get(kernel.gates, gate);
    return all;
  }
  ONMT_DEVICE void set_all(const Matrix& matrix, const Quad& gates) const {
    ONMT_EACH_OF_FOUR(gate) {
      if (gate * width < matrix.columns) set(matrix, gate, gates[gate]);
    }
  }
};

ONMT_DEVICE void run(const LstmCell& kernel, Shared<LstmCell>& /*shared*/) {
  const Unit unit(kernel);
  if (unit.row >= kernel.earlier.rows) return;
  const float input = sigmoid(unit.before_activation(kernel, 0));
  const float forget = sigmoid(unit.before_activation(kernel, 1));
  const float candidate = tanhf(unit.before_activation(kernel, 2));
  const float output = sigmoid(unit.before_activation(kernel, 3));
  const float cell = (forget * unit.get(kernel.earlier)) + (input * candidate);
  unit.set(kernel.cell, 0, cell);
  unit.set(kernel.hidden, 0, output * tanhf(cell));
  unit.set_all(kernel.gates, {{input, forget, candidate, output}});
}

// Both linear layers get the same gradient, so it writes only from_input.
ONMT_DEVICE void run(const LstmCellBackward& kernel, Shared<LstmCellBackward>& /*shared*/) {
  const Unit unit(kernel);
  if (unit.row >= kernel.earlier.rows) return;
  const Quad gates = unit.gates(kernel);
  const auto& [input, forget, candidate, output] = gates.values;
  const float earlier = unit.get(kernel.earlier);
  const float squashed = tanhf((forget * earlier) + (input * candidate));
  const float of_hidden = unit.get(kernel.hidden);
  const float of_cell = (kernel.cell.exists() ? unit.get(kernel.cell) : 0) +
                        (of_hidden * output * (1 - (squashed * squashed)));
  unit.set_all(kernel.from_input, {{of_cell * candidate * input * (1 - input),
                                    of_cell * earlier * forget * (1 - forget),
                                    of_cell * input * (1 - (candidate * candidate)),
                                    of_hidden * squashed * output * (1 - output)}});
  unit.set(kernel.earlier_gradient, 0, of_cell * forget);
}

ONMT_DEVICE void run(const GruCell& kernel, Shared<GruCell>& /*shared*/) {
  const Unit unit(kernel);
  if (unit.row >= kernel.earlier.rows) return;
  const float reset = sigmoid(unit.before_activation(kernel, 0));
  const float update = sigmoid(unit.before_activation(kernel, 1));
  const float from_state = unit.get(kernel.from_state, 2);
  const float candidate = tanhf(unit.get(kernel.from_input, 2) + (reset * from_state));
  unit.set(kernel.hidden, 0, candidate + (update * (unit.get(kernel.earlier) - candidate)));
  unit.set_all(kernel.gates, {{reset, update, candidate, from_state}});
}

ONMT_DEVICE void run(const GruCellBackward& kernel, Shared<GruCellBackward>& /*shared*/) {
  const Unit unit(kernel);
  if (unit.row >= kernel.earlier.rows) return;
  const Quad gates = unit.gates(kernel);
  const auto& [reset, update, candidate, from_state] = gates.values;
  const float of_hidden = unit.get(kernel.hidden);
  const float of_candidate = of_hidden * (1 - update) * (1 - (candidate * candidate));
  const float of_reset = of_candidate * from_state * reset * (1 - reset);
  const float of_update =
      of_hidden * (unit.get(kernel.earlier) - candidate) * update * (1 - update);
  unit.set_all(kernel.from_input, {{of_reset, of_update, of_candidate, 0}});
  unit.set_all(kernel.from_state, {{of_reset, of_update, of_candidate * reset, 0}});
  unit.set(kernel.earlier_gradient, 0, of_hidden * update);
}

// A thread's column of an SSRU, and its rows. There are none for a thread past the last.
struct Strand {
  int column, width;
  int begin = 0, end = 0;
  bool is_filler = false;

  ONMT_DEVICE explicit Strand(const Ssru& kernel) : width(kernel.cells.columns) {
    const std::int64_t index = (std::int64_t{block_index()} * Ssru::kThreads) + thread_index();
    const auto group = static_cast<int>(index / width);
    column = static_cast<int>(index % width);
    if (group > kernel.group_count) return;
    is_filler = group == kernel.group_count;
    const std::int32_t* listed = kernel.groups + (4 * (is_filler ? group - 1 : group));
    begin = read<std::int32_t>(listed);
    end = begin + read<std::int32_t>(listed + 1);
    if (!is_filler) return;
    begin = end;
    end = kernel.cells.rows;
  }
};

ONMT_DEVICE void run(const Ssru& kernel, Shared<Ssru>& /*shared*/) {
  const Strand own(kernel);
  float cell = 0;
  for (int row = own.begin; row < own.end; ++row) {
    if (!own.is_filler) {
      const float candidate = load(kernel.projected, row, own.column);
      const float forget = sigmoid(load(kernel.projected, row, own.width + own.column));
      cell = candidate + (forget * (cell - candidate));
    }
    store(kernel.cells, row, own.column, cell);
    store(kernel.output, row, own.column, cell < 0 ? 0 : cell);
  }
}

ONMT_DEVICE void run(const SsruBackward& kernel, Shared<SsruBackward>& /*shared*/) {
  const Strand own(kernel);
  float from_later = 0;
  for (int row = own.end - 1; row >= own.begin; --row) {
    // A filler row's cell is 0, so it passes nothing on.
    const bool is_active = load(kernel.cells, row, own.column) > 0;
    const float of_cell = from_later + (is_active ? load(kernel.output, row, own.column) : 0);
    const float candidate = load(kernel.projected, row, own.column);
    const float forget = sigmoid(load(kernel.projected, row, own.width + own.column));
    const float earlier = row == own.begin ? 0 : load(kernel.cells, row - 1, own.column);
    store(kernel.projected_gradient, row, own.column, of_cell * (1 - forget));
    store(kernel.projected_gradient, row, own.width + own.column,
          of_cell * (earlier - candidate) * forget * (1 - forget));
    from_later = of_cell * forget;
  }
}

}  // namespace onmt::ops::cuda
