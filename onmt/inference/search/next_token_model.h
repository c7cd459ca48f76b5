#pragma once

#include "onmt/model/decoding.h"
#include "onmt/ops/best_tokens.h"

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
  // Advances and fills `best` as ops::best_tokens does, which a model may do without ever holding
  // all scores. Returns the attention.
  virtual std::vector<at::Tensor> advance_to_best(const NextTokens& next,
                                                  std::span<const ops::TokenRule> rules,
                                                  std::span<ops::ScoredToken> best) {
    NextScores scores = advance(next);
    ops::best_tokens(scores.values, scores.are_normalized, rules, best);
    return std::move(scores.attention);
  }
};

}  // namespace onmt
