#pragma once

#include <optional>
#include <span>
#include <vector>

#include "onmt/model/rnn/recurrence.h"
#include "onmt/model/sequences.h"
#include "onmt/ops/source_attention.h"
#include "onmt/ops/step_linear.h"

namespace onmt {

// Layers that the options leave out have no weight.
struct RnnDecoder {
  RnnDecoder(ParameterSet& parameters, const ModelSpec& model, const RnnOptions& options);

  GlobalAttention attention;
  std::vector<CellWeights> layers;
  ops::Linear feed;  // From the previous output to the first layer's gates.
  ops::Linear key;
  ops::Linear query;
  const ops::Parameter* score = nullptr;
  ops::Linear output;  // From the context and the top layer's state, side by side.
};

// A decoder on its way through the targets of some sentences, in training or decoding. It starts
// with one row for each sentence.
class RnnDecoderPass {
 public:
  // The decoder outlives this object. `sentences` are in the order of the states' rows.
  RnnDecoderPass(const RnnDecoder& decoder, const EncodedSource& source,
                 std::vector<ops::RowRange> sentences);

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
