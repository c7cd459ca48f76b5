#pragma once

#include "onmt/model/decoding.h"

namespace onmt {

struct NextScores {
  at::Tensor values;            // [hypotheses, vocabulary]. The caller may change them.
  bool are_normalized = false;  // Log-probabilities; else logits.
  // As in DecodedStep, contiguous and on the CPU. The coverage penalty reads the first.
  std::vector<at::Tensor> attention;
};

// A model, as search sees it. The calls are those of Decoding.
class NextTokenModel {
 public:
  virtual ~NextTokenModel() = default;

  [[nodiscard]] virtual bool takes_sentences_midway() const = 0;
  virtual void add(const Sequences& source) = 0;
  virtual NextScores advance(const NextTokens& next) = 0;
};

}  // namespace onmt
