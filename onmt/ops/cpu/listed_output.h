#pragma once

#include <cstdint>
#include <span>

#include "onmt/ops/base/parameter.h"
#include "onmt/ops/base/types.h"
#include "onmt/ops/cpu/gemm/packed_weight.h"

// The output layer of translation on the CPU, for sentences that each allow only some tokens.
namespace onmt::ops::cpu {

// The hypotheses of one sentence, and the tokens that they may take beside the common ones.
struct ListedRows {
  RowRange rows;
  std::span<const std::int32_t> tokens;
};

// The tokens that all sentences allow are one matrix product for the whole batch. A sentence's own
// are read from a copy of the weight by rows, so it pays for no other sentence's. Several threads
// may use it at once.
class ListedOutput {
 public:
  // The layer is packed for the panel kernel, and outlives this object. `common` is not empty.
  ListedOutput(const Linear& layer, std::span<const std::int32_t> common);

  // As ops::best_tokens, with each row's softmax over the tokens that it allows, among which is any
  // that it is forced to take. `sentences` cover all rows of `hidden`.
  void best_tokens(const at::Tensor& hidden, std::span<const ListedRows> sentences,
                   std::span<const TokenRule> rules, std::span<ScoredToken> best) const;

 private:
  Linear layer_;
  at::Tensor words_;
  at::Tensor common_tokens_;
  PackedWeight common_weight_;
  at::Tensor common_bias_;  // Undefined if the layer has none.
};

}  // namespace onmt::ops::cpu
