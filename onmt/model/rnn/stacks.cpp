#include "onmt/model/rnn/stacks.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/zeros_like.h>
#include <fmt/format.h>

#include <array>
#include <string>
#include <utility>

#include "onmt/model/rnn/time_steps.h"
#include "onmt/ops/ops.h"

namespace onmt {
namespace {

ParameterRole role_of_gates(const RnnSpec& rnn) {
  return rnn.cell == RnnCell::lstm ? ParameterRole::lstm_gates : ParameterRole::gru_gates;
}

CellWeights add_cell(ParameterSet& parameters, const std::string& name, const RnnSpec& rnn,
                     std::int64_t input_width, std::int64_t width) {
  const std::int64_t rows = rnn.gates() * width;
  const auto add = [&](const std::string& part, std::int64_t columns) -> ops::Linear {
    return {.weight = parameters.add(name + part + ".weight", role_of_gates(rnn), {rows, columns}),
            .bias = parameters.add(name + part + ".bias", role_of_gates(rnn), {rows})};
  };
  return {.input = add(".input", input_width), .state = add(".state", width)};
}

ops::RecurrentState next_state(const at::Tensor& from_input, const at::Tensor& from_state,
                               const ops::RecurrentState& state) {
  return state.cell.defined() ? ops::lstm_step(from_input, from_state, state.cell)
                              : ops::gru_step(from_input, from_state, state.hidden);
}

constexpr std::array kStateParts{&ops::RecurrentState::hidden, &ops::RecurrentState::cell};

// The result of running one direction of one layer over all positions.
struct Sweep {
  at::Tensor outputs;        // [source rows, width]
  ops::RecurrentState last;  // [sentences, width]
};

Sweep sweep(const at::Tensor& input, const CellWeights& weights, RnnCell cell,
            const TimeSteps& steps) {
  const auto from_inputs = steps.split(ops::linear(steps.arrange(input), weights.input));
  const ops::StepLinear from_state(weights.state, steps.order().size());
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

std::optional<ops::StepLinear> if_present(const ops::Linear& layer, std::size_t sentences) {
  return layer.weight == nullptr ? std::nullopt : std::optional(ops::StepLinear(layer, sentences));
}

}  // namespace

at::Tensor first_rows(const at::Tensor& matrix, std::int64_t count) {
  // Even a slice of all rows would cost a copy of its gradient.
  return matrix.size(0) == count ? matrix : matrix.narrow(0, 0, count);
}

RnnEncoder::RnnEncoder(ParameterSet& parameters, const ModelSpec& model, const RnnSpec& rnn)
    : rnn_(rnn) {
  const std::int64_t width = rnn.is_bidirectional ? model.hidden_size / 2 : model.hidden_size;
  for (std::int64_t index = 0; index < model.encoder_layers; ++index) {
    const std::string name = fmt::format("encoder.layers.{}", index);
    const std::int64_t inputs = index == 0 ? rnn.embedding_sizes.source : model.hidden_size;
    auto& directions = layers_.emplace_back(1, add_cell(parameters, name, rnn, inputs, width));
    if (rnn.is_bidirectional)
      directions.push_back(add_cell(parameters, name + ".reverse", rnn, inputs, width));
  }
  if (!rnn.has_bridge) return;
  const auto add_bridge = [&](const char* name) {
    const std::int64_t size = model.encoder_layers * width;
    bridges_.push_back(
        parameters.add_linear(name, ParameterRole::weight, size, size, /*has_bias=*/true));
  };
  add_bridge("encoder.bridge.hidden");
  if (rnn.cell == RnnCell::lstm) add_bridge("encoder.bridge.cell");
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
      return sweep(input, layers_[index][direction], rnn_.cell, directions[direction]);
    };
    Sweep layer = run(0);
    if (rnn_.is_bidirectional) layer = side_by_side(layer, run(1));
    encoded.memory = layer.outputs;
    encoded.states.push_back(layer.last);
  }
  cross_bridge(encoded.states);
  return encoded;
}

RnnDecoder::RnnDecoder(ParameterSet& parameters, const ModelSpec& model, const RnnSpec& rnn)
    : attention(rnn.attention) {
  const std::int64_t width = model.hidden_size;
  for (std::int64_t index = 0; index < model.decoder_layers; ++index) {
    layers.push_back(add_cell(parameters, fmt::format("decoder.layers.{}", index), rnn,
                              index == 0 ? rnn.embedding_sizes.target : width, width));
  }
  if (rnn.feeds_input) {
    feed.weight = parameters.add("decoder.layers.0.feed.weight", role_of_gates(rnn),
                                 {rnn.gates() * width, width});
  }
  if (attention == GlobalAttention::none) return;
  const auto add = [&](const std::string& part, std::int64_t out, std::int64_t in, bool has_bias) {
    return parameters.add_linear("decoder.attention." + part, ParameterRole::weight, out, in,
                                 has_bias);
  };
  const bool is_mlp = attention == GlobalAttention::mlp;
  // The general score's matrix is applied to the source once, not to the query at each step.
  if (attention != GlobalAttention::dot) key = add("key", width, width, /*has_bias=*/false);
  if (is_mlp) {
    query = add("query", width, width, /*has_bias=*/true);
    score = parameters.add("decoder.attention.score.weight", ParameterRole::table, {1, width});
  }
  output = add("output", width, 2 * width, is_mlp);
}

RnnDecoderPass::RnnDecoderPass(const RnnDecoder& decoder, const EncodedSource& source,
                               const std::vector<ops::RowRange>& sentences)
    : feed_(if_present(decoder.feed, sentences.size())),
      query_(if_present(decoder.query, sentences.size())),
      output_(if_present(decoder.output, sentences.size())),
      states_(source.states),
      previous_output_(at::zeros_like(states_[0].hidden)) {
  for (const CellWeights& layer : decoder.layers) {
    if (!from_states_.empty()) from_below_.emplace_back(layer.input, sentences.size());
    from_states_.emplace_back(layer.state, sentences.size());
  }
  if (decoder.attention == GlobalAttention::none) return;
  attention_.emplace(
      decoder.key.weight == nullptr ? source.memory : ops::linear(source.memory, decoder.key),
      source.memory, sentences, decoder.score);
}

at::Tensor RnnDecoderPass::step(const at::Tensor& from_embedding, const SequenceDropout& dropout,
                                std::span<const std::int32_t> sentences, at::Tensor* attention) {
  at::Tensor from_input = from_embedding;
  if (std::exchange(has_started_, true) && feed_)
    from_input = from_input.add((*feed_)(previous_output_));
  std::uint32_t site = 0;
  for (std::size_t layer = 0; layer < states_.size(); ++layer) {
    if (layer > 0) {
      from_input = from_below_[layer - 1](
          ops::drop_out(states_[layer - 1].hidden, dropout.residual(++site)));
    }
    ops::RecurrentState& state = states_[layer];
    state = next_state(from_input, from_states_[layer](state.hidden), state);
  }
  at::Tensor output = states_.back().hidden;
  if (attention_ && output_) {
    const at::Tensor query = query_ ? (*query_)(output).to(at::kFloat) : output;
    if (attention != nullptr) *attention = attention_->weights(query, sentences);
    output = (*output_)(at::cat({(*attention_)(query, sentences), output}, 1)).to(at::kFloat);
    // With the mlp score, the tanh is inside the attention and not here.
    if (!query_) output = output.tanh();
  }
  return previous_output_ = ops::drop_out(output, dropout.residual(++site));
}

}  // namespace onmt
