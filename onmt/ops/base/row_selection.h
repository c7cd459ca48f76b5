#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <span>

#include "onmt/ops/base/types.h"

// Reorders the rows of a matrix on any device, for padding sentences and for sorting them by time.
namespace onmt::ops {

// Picks rows of a matrix, each at most once. Its gradient is then the inverse selection, which
// spares the backward pass a scatter with atomic sums. It does not change once it is made, and
// copies share its indices.
class RowSelection {
 public:
  static constexpr std::int32_t kGap = -1;

  // Row i of a result is row sources[i] of a matrix with `rows` rows, or zeros at a gap.
  RowSelection(std::span<const std::int32_t> sources, std::int64_t rows, at::Device device);

  [[nodiscard]] at::Tensor operator()(const at::Tensor& matrix) const;
  [[nodiscard]] RowSelection inverse() const;

  // [result rows, 1]; undefined if there is no gap.
  [[nodiscard]] const at::Tensor& is_gap() const { return forward_.is_gap; }

 private:
  struct Gather {
    at::Tensor sources;  // Undefined if each row stays in its place.
    at::Tensor is_gap;

    static Gather of(std::span<const std::int32_t> sources, at::Device device);
    [[nodiscard]] at::Tensor apply(const at::Tensor& matrix) const;
  };

  Gather forward_;
  Gather backward_;
};

// Moves sequences between rows that lie end to end and the slots of a padded batch, which is what
// LibTorch's attention takes. Both ways are differentiable, and fill the gaps with zeros. It does
// not change once it is made.
class Padding {
 public:
  // The sequences do not overlap, and lie within `rows` rows.
  Padding(std::span<const RowRange> sequences, std::int64_t rows, at::Device device);

  // [rows, width] to [sequences, longest, width].
  [[nodiscard]] at::Tensor pad(const at::Tensor& rows) const;
  // [sequences, longest, width] to [rows, width].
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
