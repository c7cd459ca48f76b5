#pragma once

#include <vector>

#include "onmt/model/rnn/recurrence.h"
#include "onmt/model/sequences.h"

namespace onmt {

class RnnEncoder {
 public:
  RnnEncoder(ParameterSet& parameters, const ModelSpec& model, const RnnOptions& options);

  // embedded: [source rows, embedding size].
  [[nodiscard]] EncodedSource encode(const at::Tensor& embedded, const Sequences& source,
                                     const SequenceDropout& dropout) const;

 private:
  void cross_bridge(std::vector<ops::RecurrentState>& states) const;

  RnnOptions options_;
  std::vector<std::vector<CellWeights>> layers_;  // By direction, forward first.
  std::vector<ops::Linear> bridges_;              // For the hidden states, then the cells.
};

}  // namespace onmt
