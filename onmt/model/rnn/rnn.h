#pragma once

#include "onmt/model/model.h"
#include "onmt/model/pass_memory.h"
#include "onmt/model/rnn/stacks.h"

// OpenNMT's recurrent encoder-decoder with global attention.

namespace onmt {

// See Model for who owns it and which threads may call it.
class Rnn final : public Model {
 public:
  Rnn(const ModelSpec& spec, const RnnSpec& rnn, BothSides<TokenId> vocabulary_sizes,
      at::ScalarType compute_type, at::Device device);

  [[nodiscard]] at::Tensor run(const Pass& pass) const override;
  [[nodiscard]] std::unique_ptr<Decoding> start_decoding() const override;

 private:
  class StepwiseDecoding;

  [[nodiscard]] EncodedSource encode(const Sequences& source, const SequenceDropout& dropout) const;

  RnnEncoder encoder_;
  RnnDecoder decoder_;
};

// The memory of Rnn::run and the loss; see pass_bytes. It is linear in length already, so an RNN
// recomputes nothing.
std::uint64_t rnn_pass_bytes(const PassMemory& pass, const RnnSpec& rnn,
                             const MicroBatchShape& shape, PassKind kind);

}  // namespace onmt
