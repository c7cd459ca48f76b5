#pragma once

#include <ATen/core/Tensor.h>

#include <span>

#include "onmt/ops/attention_layout.h"
#include "onmt/ops/row_selection.h"

namespace onmt::ops {

// Moves sequences between rows that lie end to end and the slots of a padded batch, which is what
// LibTorch's fused attention takes. Both ways are differentiable, and fill the gaps with zeros.
class Padding {
 public:
  // The sequences do not overlap, and lie within `rows` rows.
  Padding(std::span<const RowRange> sequences, std::int64_t rows, at::Device device);

  // [rows, width] to [sequences, longest, width].
  [[nodiscard]] at::Tensor pad(const at::Tensor& rows) const;
  // The reverse.
  [[nodiscard]] at::Tensor unpad(const at::Tensor& slots) const;

  // [sequences, 1, 1, longest]: true at a token. Undefined if all are equally long.
  [[nodiscard]] const at::Tensor& is_token() const { return is_token_; }

 private:
  std::int64_t sequences_;
  std::int64_t longest_;
  RowSelection to_slots_;
  at::Tensor is_token_;
};

}  // namespace onmt::ops
