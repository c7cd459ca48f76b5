#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "data/batching.h"
#include "onmt/model/pass_memory.h"
#include "onmt/ops/base/pending_sum.h"
#include "onmt/ops/base/types.h"

// The guided alignment loss (Garg et al., 2019), which teaches some heads of one decoder layer to
// attend to the source tokens that the next target token translates.
//
// Let p be the mean of those heads' probabilities, before dropout, in the row that predicts a
// target token. If that token is linked to n source tokens, it adds the sum of -log(max(p, 1e-18))
// / n over them. A token without links adds nothing.

namespace onmt {

// What one pass is to learn, and how far from it the model was.
struct AlignmentGuide {
  std::int64_t layer = 0;  // Of the decoder, from 0.
  std::int64_t heads = 1;  // The first so many.
  // The backward pass adds the gradients of the loss times this, and only then sets `loss`. With 0,
  // the forward pass sets it.
  double scale = 0;
  std::vector<std::vector<TokenLink>> links;  // For each pair of the pass.
  ops::PendingSum loss;

  // How many target tokens have a link.
  [[nodiscard]] std::int64_t linked_tokens() const;
};

// Takes the inputs of ops::attention, and returns the query that it must be given instead: the same
// values, through which the backward pass reaches this loss. It does not wait for the device.
at::Tensor guide_attention(const at::Tensor& query, const at::Tensor& key_values,
                           const ops::AttentionLayout& layout,
                           const std::shared_ptr<AlignmentGuide>& guide);

// The most that guide_attention holds for a moment, beside the gradients of its inputs. It is
// linear in the lengths, because the probabilities exist only for a few rows at a time.
std::uint64_t guide_scratch_bytes(const PassMemory& pass, const MicroBatchShape& shape);

}  // namespace onmt
