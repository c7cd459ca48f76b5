#pragma once

#include "onmt/ops/output_loss.h"

// The tuned form of output_loss, for one chunk of rows. Each thread owns a part of the vocabulary
// and works through it in slices whose logits stay in its cache, so the threads exchange only a few
// numbers for each row.
namespace onmt::ops::cpu {

// hidden: [rows, width], in the layer's operand type. With an objective it adds to the layer's
// gradients, and fills `hidden_gradient`, which is like `hidden`. It does not count tokens.
LossTotals sliced_loss(const at::Tensor& hidden_gradient, const at::Tensor& hidden,
                       const Linear& layer, std::span<const std::int32_t> targets,
                       const std::optional<Objective>& objective);

struct LossShape {
  std::size_t rows = 0;
  std::size_t width = 0;
  std::size_t vocabulary = 0;
  std::size_t threads = 1;
};

// The tensor memory that it takes.
std::size_t sliced_loss_bytes(const LossShape& shape, at::ScalarType compute_type, bool trains);

}  // namespace onmt::ops::cpu
