#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "onmt/ops/attention_layout.h"
#include "onmt/ops/parameter.h"

namespace onmt::ops {

// A recurrent decoder's attention for one pass: one query at a time for each sentence, with no
// heads and no scaling. A key's score is query . key, or with a `score_weight` of shape [1, width],
// score_weight . tanh(query + key).
class SourceAttention {
 public:
  // keys, values: [source rows, width]. The sentences do not overlap.
  SourceAttention(const at::Tensor& keys, const at::Tensor& values, std::vector<RowRange> sentences,
                  const Parameter* score_weight);

  // query: [rows, width], fp32, as is the weighted sum of values that it returns. Row i belongs to
  // sentence i, or without gradients to `sentences[i]` if that is given.
  [[nodiscard]] at::Tensor operator()(const at::Tensor& query,
                                      std::span<const std::int32_t> sentences = {}) const;

  // The probabilities behind that sum: [rows, longest], with zeros after a sentence's end. It has
  // only a plain form, without gradients.
  [[nodiscard]] at::Tensor weights(const at::Tensor& query,
                                   std::span<const std::int32_t> sentences);

 private:
  struct Tuned;

  void pad(const at::Tensor& keys, const at::Tensor& values, std::span<const RowRange> sentences,
           const Parameter* score_weight);
  // chosen: the sentence of each row, or undefined. Returns [rows, 1, longest].
  [[nodiscard]] at::Tensor plain_weights(const at::Tensor& query, const at::Tensor& chosen) const;

  std::shared_ptr<Tuned> tuned_;
  at::Tensor anchor_;  // As in StepLinear: it passes on the sums of the steps' gradients.

  // The plain form's. Keys and values are [sentences, longest, width], fp32.
  at::Tensor keys_;
  at::Tensor values_;
  at::Tensor is_padding_;  // [sentences, 1, longest]; undefined if there is none.
  at::Tensor score_weight_;
};

}  // namespace onmt::ops
