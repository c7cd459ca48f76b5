#pragma once

#include <cstdint>

// How the CUDA kernels see a tensor. Its type is known only at run time: the branch on it is the
// same for a whole launch, so it costs little beside the memory traffic, and each kernel is
// compiled once for all combinations of types.
namespace onmt::ops::cuda {

enum class Type : std::uint8_t { fp32, bf16, fp16 };

// It does not own its elements, which are on the device. An absent matrix has a null pointer.
struct Matrix {
  void* data = nullptr;
  std::int64_t stride = 0;  // Elements between rows.
  int rows = 0;
  int columns = 0;
  Type type = Type::fp32;

  [[nodiscard]] constexpr bool exists() const { return data != nullptr; }
  [[nodiscard]] constexpr int element_bytes() const { return type == Type::fp32 ? 4 : 2; }
  [[nodiscard]] constexpr void* at(int row, int column) const {
    return static_cast<char*>(data) + (((row * stride) + column) * element_bytes());
  }
  [[nodiscard]] constexpr Matrix of_rows(int first, int count) const {
    return {at(first, 0), stride, count, columns, type};
  }
  [[nodiscard]] constexpr Matrix of_columns(int first, int count) const {
    return {at(0, first), stride, rows, count, type};
  }
};

}  // namespace onmt::ops::cuda
