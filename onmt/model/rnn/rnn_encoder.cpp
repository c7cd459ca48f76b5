#include "onmt/model/rnn/rnn_encoder.h"

#include <ATen/ops/cat.h>
#include <fmt/format.h>

#include <array>

#include "onmt/model/rnn/time_steps.h"
#include "onmt/ops/linear.h"
#include "onmt/ops/residual.h"
#include "onmt/ops/step_linear.h"

namespace onmt {
namespace {

constexpr std::array kStateParts{&ops::RecurrentState::hidden, &ops::RecurrentState::cell};

struct Sweep {
  at::Tensor outputs;        // [source rows, width]
  ops::RecurrentState last;  // [sentences, width]
};

Sweep sweep(const at::Tensor& input, const CellWeights& weights, RnnCell cell,
            const TimeSteps& steps) {
  const auto from_inputs = steps.split(ops::linear(steps.arrange(input), weights.input));
  const ops::StepLinear from_state(weights.state);
  const at::Tensor zeros =
      input.new_zeros({from_inputs[0].size(0), weights.state.weight->value.size(1)});
  ops::RecurrentState state{.hidden = zeros, .cell = cell == RnnCell::lstm ? zeros : at::Tensor()};
  std::vector<at::Tensor> outputs;
  std::vector<at::Tensor> last_hidden;
  std::vector<at::Tensor> last_cells;
  for (std::size_t step = 0; step < steps.count(); ++step) {
    state = map_state(
        state, [&](const at::Tensor& part) { return first_rows(part, from_inputs[step].size(0)); });
    state = next_state(from_inputs[step], from_state(state.hidden), state);
    outputs.push_back(state.hidden);
    last_hidden.push_back(steps.ending(step, state.hidden));
    if (state.cell.defined()) last_cells.push_back(steps.ending(step, state.cell));
  }
  return {.outputs = steps.join(outputs),
          .last = {.hidden = steps.join_endings(last_hidden),
                   .cell = last_cells.empty() ? at::Tensor() : steps.join_endings(last_cells)}};
}

Sweep side_by_side(const Sweep& left, const Sweep& right) {
  Sweep both{.outputs = at::cat({left.outputs, right.outputs}, 1)};
  for (const auto part : kStateParts) {
    if ((left.last.*part).defined())
      both.last.*part = at::cat({left.last.*part, right.last.*part}, 1);
  }
  return both;
}

}  // namespace

RnnEncoder::RnnEncoder(ParameterSet& parameters, const ModelSpec& model,
                       const RnnOptions& options)
    : options_(options) {
  const std::int64_t width = options.is_bidirectional ? model.hidden_size / 2 : model.hidden_size;
  for (std::int64_t index = 0; index < model.encoder_layers; ++index) {
    const std::string name = fmt::format("encoder.layers.{}", index);
    const std::int64_t inputs = index == 0 ? options.embedding_sizes.source : model.hidden_size;
    auto& directions = layers_.emplace_back(1, add_cell(parameters, name, options, inputs, width));
    if (options.is_bidirectional)
      directions.push_back(add_cell(parameters, name + ".reverse", options, inputs, width));
  }
  if (!options.has_bridge) return;
  const auto add_bridge = [&](const char* name) {
    const std::int64_t size = model.encoder_layers * width;
    bridges_.push_back(
        parameters.add_linear(name, ParameterRole::weight, size, size, /*has_bias=*/true));
  };
  add_bridge("encoder.bridge.hidden");
  if (options.cell == RnnCell::lstm) add_bridge("encoder.bridge.cell");
}

// With two directions the bridge is half as wide as a sentence's states, and takes them as two
// rows, as OpenNMT-py's does.
void RnnEncoder::cross_bridge(std::vector<ops::RecurrentState>& states) const {
  for (std::size_t index = 0; index < bridges_.size(); ++index) {
    const auto part = kStateParts.at(index);
    std::vector<at::Tensor> layers;
    layers.reserve(states.size());
    for (const ops::RecurrentState& state : states) layers.push_back(state.*part);
    const at::Tensor all = at::cat(layers, 1);
    const ops::Linear& bridge = bridges_[index];
    layers = ops::linear(all.view({-1, bridge.weight->value.size(1)}), bridge)
                 .to(at::kFloat)
                 .relu()
                 .view(all.sizes())
                 .chunk(std::ssize(states), 1);
    for (std::size_t layer = 0; layer < states.size(); ++layer)
      states[layer].*part = layers[layer].contiguous();
  }
}

EncodedSource RnnEncoder::encode(const at::Tensor& embedded, const Sequences& source,
                                 const SequenceDropout& dropout) const {
  std::vector<TimeSteps> directions;
  for (const CellWeights& weights : layers_[0]) {
    directions.emplace_back(source, /*is_reversed=*/!directions.empty(),
                            weights.input.compute_type(), embedded.device());
  }
  EncodedSource encoded{.memory = embedded};
  for (std::uint32_t index = 0; index < layers_.size(); ++index) {
    const at::Tensor input =
        index == 0 ? embedded : ops::drop_out(encoded.memory, dropout.residual(index));
    const auto run = [&](std::size_t direction) {
      return sweep(input, layers_[index][direction], options_.cell, directions[direction]);
    };
    Sweep layer = run(0);
    if (options_.is_bidirectional) layer = side_by_side(layer, run(1));
    encoded.memory = layer.outputs;
    encoded.states.push_back(layer.last);
  }
  cross_bridge(encoded.states);
  return encoded;
}

}  // namespace onmt
