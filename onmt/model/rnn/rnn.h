#pragma once

#include "onmt/model/model.h"
#include "onmt/model/rnn/rnn_decoder.h"
#include "onmt/model/rnn/rnn_encoder.h"

namespace onmt {

// OpenNMT's recurrent encoder-decoder with global attention.
class Rnn final : public Model {
 public:
  Rnn(const ModelSpec& options, const RnnOptions& rnn, BothSides<TokenId> vocabulary_sizes,
      at::ScalarType compute_type, at::Device device = at::kCPU);

  [[nodiscard]] at::Tensor run(const Pass& pass) const override;
  [[nodiscard]] std::unique_ptr<Decoding> start_decoding() const override;

 private:
  class StepwiseDecoding;

  [[nodiscard]] EncodedSource encode(const Sequences& source, const SequenceDropout& dropout) const;

  RnnEncoder encoder_;
  RnnDecoder decoder_;
};

}  // namespace onmt
