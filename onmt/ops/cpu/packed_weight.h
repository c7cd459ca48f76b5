#pragma once

#include <ATen/core/Tensor.h>

#include <memory>

#include "onmt/ops/cpu/onednn_gemm.h"
#include "onmt/ops/cpu/panel_kernels.h"

namespace onmt::ops::cpu {

// Who multiplies. oneDNN is the faster where it has instructions for the type that the panel
// kernels lack, such as AMX, bf16 and fp16; tests ask for each.
enum class Multiplier : std::uint8_t { fastest, panels, library };

// A linear layer's weight that no longer trains, laid out for decoding. Inputs and results are fp32
// whatever the type of the product.
//
// In int8, each output's weights have the scale 127 / their largest magnitude, and each input row
// is spread over its own range: in 8 bits with VNNI, else in 7. Panels have bf16 and fp16
// only as fp32 numbers that were rounded to them.
class PackedWeight {
 public:
  // value: [out, in], fp32, contiguous. type: kFloat, kBFloat16, kHalf or kChar.
  PackedWeight(const at::Tensor& value, at::ScalarType type,
               Multiplier multiplier = Multiplier::fastest);

  // input: [rows, in], contiguous. Returns [rows, out]. The bias need not exist.
  [[nodiscard]] at::Tensor apply(const at::Tensor& input, const Matrix& bias, bool relu) const;

  // Gives `take` the result and the number of its first column: whole, or on a lone thread in
  // slices of `columns`, which whole panels make up, from first to last.
  void apply_in_slices(const at::Tensor& input, const Matrix& bias, std::size_t columns,
                       c10::function_ref<void(const Matrix&, std::size_t)> take) const;

  [[nodiscard]] at::ScalarType type() const { return type_; }
  [[nodiscard]] std::int64_t outputs() const { return outputs_; }

 private:
  // An input in the form of the product, which points into the tensors.
  struct Prepared {
    at::Tensor operand, scales;
    PanelProduct product;
  };

  [[nodiscard]] Prepared prepare(const at::Tensor& input, const Matrix& bias, bool relu) const;
  [[nodiscard]] at::Tensor quantize(const at::Tensor& value);

  at::ScalarType type_;
  std::int64_t outputs_;
  std::unique_ptr<LibraryProduct> library_;
  float largest_byte_ = 0;
  at::Tensor panels_;
  at::Tensor steps_;  // For int8, as in Finish.
  at::Tensor sums_;
};

}  // namespace onmt::ops::cpu
