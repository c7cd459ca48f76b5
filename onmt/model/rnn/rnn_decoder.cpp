#include "onmt/model/rnn/rnn_decoder.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/zeros_like.h>
#include <fmt/format.h>

#include <utility>

#include "onmt/ops/linear.h"
#include "onmt/ops/residual.h"

namespace onmt {
namespace {

std::optional<ops::StepLinear> if_present(const ops::Linear& layer) {
  return layer.weight == nullptr ? std::nullopt : std::optional(ops::StepLinear(layer));
}

}  // namespace

RnnDecoder::RnnDecoder(ParameterSet& parameters, const ModelSpec& model,
                       const RnnOptions& options)
    : attention(options.attention) {
  const std::int64_t width = model.hidden_size;
  for (std::int64_t index = 0; index < model.decoder_layers; ++index) {
    layers.push_back(add_cell(parameters, fmt::format("decoder.layers.{}", index), options,
                              index == 0 ? options.embedding_sizes.target : width, width));
  }
  if (options.feeds_input) {
    feed.weight = parameters.add("decoder.layers.0.feed.weight", role_of_gates(options),
                                 {options.gates() * width, width});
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
                               std::vector<ops::RowRange> sentences)
    : feed_(if_present(decoder.feed)),
      query_(if_present(decoder.query)),
      output_(if_present(decoder.output)),
      states_(source.states),
      previous_output_(at::zeros_like(states_[0].hidden)) {
  for (const CellWeights& layer : decoder.layers) {
    if (!from_states_.empty()) from_below_.emplace_back(layer.input);
    from_states_.emplace_back(layer.state);
  }
  if (decoder.attention == GlobalAttention::none) return;
  attention_.emplace(
      decoder.key.weight == nullptr ? source.memory : ops::linear(source.memory, decoder.key),
      source.memory, std::move(sentences), decoder.score);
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
    // The mlp score has its tanh inside.
    if (!query_) output = output.tanh();
  }
  return previous_output_ = ops::drop_out(output, dropout.residual(++site));
}

}  // namespace onmt
