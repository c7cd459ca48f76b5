#pragma once

#include "onmt/model/model.h"
#include "onmt/ops/base/row_selection.h"

// How a language model, which has no encoder, reads the pairs of a pass: each prompt and its answer
// are one sequence.
namespace onmt {

// The tokens that all prompts start with, such as a system prompt, go through the layers' matrix
// products once. Only attention needs each sequence whole, so it gets copies of those rows. It does
// not change once it is made, and its copies share the indices.
class SharedStart {
 public:
  // `whole` are the sequences, and the first `length` tokens of all are equal. The layers have
  // `rows` rows: the first sequence, the rest of each other one, and filler.
  SharedStart(std::span<const ops::RowRange> whole, std::size_t length, std::size_t rows,
              at::Device device);

  // From the layers' rows to those of the whole sequences, and back. Both are differentiable.
  [[nodiscard]] at::Tensor expand(const at::Tensor& rows) const;
  [[nodiscard]] at::Tensor contract(const at::Tensor& whole) const { return to_own_rows_(whole); }

 private:
  std::int64_t length_;
  at::Tensor sources_;  // The layers' row for each row of the whole sequences.
  at::Tensor copies_;   // The rows of the start in each whole sequence.
  ops::RowSelection to_own_rows_;
};

struct JoinedSequences {
  // Under dropout each pair has its own masks, so the caller must not let it share anything.
  JoinedSequences(const Pass& pass, bool may_share, std::size_t row_multiple, at::Device device);

  Sequences rows;  // What the layers work on. Its ranges are those that attention sees.
  SequenceDropout dropout;
  std::optional<SharedStart> shared;
  // For each row of the pass's target, the one here that predicts its token; a gap for filler.
  std::vector<std::int32_t> predicting;
};

}  // namespace onmt
