#pragma once

#include <ATen/core/Tensor.h>

#include <span>
#include <vector>

#include "onmt/model/sequences.h"

// The interface through which a search runs a model, one token at a time.

namespace onmt {

inline constexpr std::int32_t kNoParent = -1;

// One entry for each live hypothesis, in the order of their sentences. A sentence that has none is
// forgotten.
struct NextTokens {
  std::vector<TokenId> tokens;
  std::vector<std::int32_t> sentences;  // Numbered from 0 as they were added.
  std::vector<std::int32_t> parents;    // Rows of the previous call; kNoParent for a start token.
};

// Asks for the attention to the source, averaged over the first heads of one Transformer layer. An
// RNN has only one attention, and gives that for any view.
struct AttentionView {
  std::int64_t layer = -1;  // Negative counts from the end.
  std::int64_t heads = 1;   // 0 is all.
};

struct DecodedStep {
  at::Tensor hidden;  // [hypotheses, hidden_size]
  // For each view: [hypotheses, at least their longest source], fp32.
  std::vector<at::Tensor> attention;
};

// What a model keeps of some sentences and their hypotheses from token to token. One search owns it
// and calls it from one thread, without gradients. The model outlives it. After an exception it
// must be discarded.
class Decoding {
 public:
  virtual ~Decoding() = default;

  // If not, sentences may be added only when all earlier ones are done.
  [[nodiscard]] virtual bool takes_sentences_midway() const = 0;
  // Encodes the sentences. They start in the next call of advance.
  virtual void add(const Sequences& source) = 0;
  // The model must have each layer and head that the views name; an RNN must have attention.
  virtual DecodedStep advance(const NextTokens& next, std::span<const AttentionView> views) = 0;
};

}  // namespace onmt
