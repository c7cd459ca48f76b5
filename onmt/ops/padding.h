#pragma once

#include <ATen/core/Tensor.h>

#include <span>

#include "onmt/ops/attention_layout.h"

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
  // Where each row of a result comes from. Both are undefined if each comes from its own place.
  struct Selection {
    at::Tensor sources;
    at::Tensor is_gap;  // [rows, 1]; undefined if there is none.

    // A negative source is a gap.
    static Selection of(std::span<const std::int32_t> sources, at::Device device);
    [[nodiscard]] at::Tensor apply(const at::Tensor& matrix) const;
  };

  // Each is the other's gradient, which spares the backward pass a scatter with atomic sums.
  static at::Tensor select(const at::Tensor& matrix, const Selection& forth, const Selection& back);

  std::int64_t sequences_;
  std::int64_t longest_;
  Selection to_slots_;
  Selection to_rows_;
  at::Tensor is_token_;
};

}  // namespace onmt::ops
