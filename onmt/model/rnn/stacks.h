#pragma once

#include <optional>
#include <span>
#include <vector>

#include "onmt/model/parameter_set.h"
#include "onmt/model/sequences.h"
#include "onmt/ops/ops.h"

// The encoder and the decoder of an RNN. The Rnn owns both, and they are as thread-safe as it is.

namespace onmt {

// One direction of one LSTM or GRU layer. Both parts have a bias, as in PyTorch.
struct CellWeights {
  ops::Linear input;
  ops::Linear state;
};

// Applies the function to the hidden state and, in an LSTM, to the cell.
template <class Function>
ops::RecurrentState map_state(const ops::RecurrentState& state, const Function& function) {
  return {.hidden = function(state.hidden),
          .cell = state.cell.defined() ? function(state.cell) : at::Tensor()};
}

at::Tensor first_rows(const at::Tensor& matrix, std::int64_t count);

struct EncodedSource {
  at::Tensor memory;                        // [source rows, hidden_size], fp32.
  std::vector<ops::RecurrentState> states;  // Each layer's last: [sentences, hidden_size].
};

// Stacked LSTM or GRU layers that read the source, in one direction or in both.
class RnnEncoder {
 public:
  RnnEncoder(ParameterSet& parameters, const ModelSpec& model, const RnnSpec& rnn);

  // embedded: [source rows, embedding size].
  [[nodiscard]] EncodedSource encode(const at::Tensor& embedded, const Sequences& source,
                                     const SequenceDropout& dropout) const;

 private:
  void cross_bridge(std::vector<ops::RecurrentState>& states) const;

  RnnSpec rnn_;
  std::vector<std::vector<CellWeights>> layers_;  // By direction, forward first.
  std::vector<ops::Linear> bridges_;              // For the hidden states, then the cells.
};

// The decoder's parameters. A layer that the spec leaves out has no weight.
struct RnnDecoder {
  RnnDecoder(ParameterSet& parameters, const ModelSpec& model, const RnnSpec& rnn);

  GlobalAttention attention;
  std::vector<CellWeights> layers;
  ops::Linear feed;  // From the previous output to the first layer's gates.
  ops::Linear key;
  ops::Linear query;
  const ops::Parameter* score = nullptr;
  ops::Linear output;  // From the context and the top layer's state, side by side.
};

// A decoder on its way through the targets of some sentences, in training or decoding. It starts
// with one row for each sentence, and is for one thread.
class RnnDecoderPass {
 public:
  // The decoder outlives this object. `sentences` are in the order of the states' rows.
  RnnDecoderPass(const RnnDecoder& decoder, const EncodedSource& source,
                 const std::vector<ops::RowRange>& sentences);

  // Applies a function that picks rows to all that is carried from step to step.
  template <class Select>
  void select_rows(const Select& select) {
    for (ops::RecurrentState& state : states_) state = map_state(state, select);
    previous_output_ = select(previous_output_);
  }

  // from_embedding: the result of the first layer's `input`. Returns [rows, hidden_size], fp32. For
  // `sentences`, see SourceAttention; `attention` receives its weights.
  at::Tensor step(const at::Tensor& from_embedding, const SequenceDropout& dropout,
                  std::span<const std::int32_t> sentences = {}, at::Tensor* attention = nullptr);

 private:
  std::vector<ops::StepLinear> from_states_;
  std::vector<ops::StepLinear> from_below_;  // For the layers after the first.
  std::optional<ops::StepLinear> feed_;
  std::optional<ops::StepLinear> query_;
  std::optional<ops::StepLinear> output_;
  std::optional<ops::SourceAttention> attention_;

  std::vector<ops::RecurrentState> states_;
  at::Tensor previous_output_;
  bool has_started_ = false;
};

}  // namespace onmt
