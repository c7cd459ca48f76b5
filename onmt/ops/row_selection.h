#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <span>

namespace onmt::ops {

// Picks rows of a matrix, each at most once. Its gradient is then the inverse selection, which
// spares the backward pass a scatter with atomic sums.
class RowSelection {
 public:
  static constexpr std::int32_t kGap = -1;

  // Row i of a result is row sources[i] of a matrix with `rows` rows, or zeros at a gap.
  RowSelection(std::span<const std::int32_t> sources, std::int64_t rows, at::Device device);

  [[nodiscard]] at::Tensor operator()(const at::Tensor& matrix) const;
  [[nodiscard]] RowSelection inverse() const;

  // [result rows, 1]; undefined if there is no gap.
  [[nodiscard]] const at::Tensor& is_gap() const { return forth_.is_gap; }

 private:
  struct Gather {
    at::Tensor sources;  // Undefined if each row stays in its place.
    at::Tensor is_gap;

    static Gather of(std::span<const std::int32_t> sources, at::Device device);
    [[nodiscard]] at::Tensor apply(const at::Tensor& matrix) const;
  };

  Gather forth_;
  Gather back_;
};

}  // namespace onmt::ops
