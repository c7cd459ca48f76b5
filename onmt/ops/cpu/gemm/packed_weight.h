#pragma once

#include <ATen/core/Tensor.h>
#include <c10/util/FunctionRef.h>

#include <memory>
#include <string>

#include "onmt/ops/base/parameter.h"
#include "onmt/ops/cpu/gemm/onednn_gemm.h"
#include "onmt/ops/cpu/gemm/panel_kernels.h"

// The linear layers of translation on the CPU, whose weights are packed once, as they are loaded.
namespace onmt::ops::cpu {

// Which kernel multiplies. oneDNN is the faster where it has instructions for the type that the
// panel kernels lack, such as AMX, bf16 and fp16; tests ask for each.
enum class Multiplier : std::uint8_t { fastest, panels, onednn };

// Stands for weights in 4 bits, in the groups of quantize_kernels.h. Their inputs are those of
// int8.
inline constexpr at::ScalarType kInt4 = at::ScalarType::Int4;

// What is known of a layer's input, which helps to round it to bytes.
struct InputHints {
  at::Tensor gain;  // [in], optional: that of the norm which gives the input.
  // Any row may have a few values far larger than the rest, as in language models.
  bool has_outliers = false;
};

// Differs between any two processes that would pack a weight differently.
std::string describe_packing();

// A linear layer's weight that no longer trains, laid out for decoding. Inputs and results are fp32
// whatever the type of the product. Its Parameter owns it, and several threads may use it at once.
//
// In int8, each output's weights have the scale 127 / their largest magnitude, and each input row
// is spread over its own range: in 8 bits with VNNI, else in 7. The panel kernel has no
// bf16 or fp16 arithmetic, so it computes in fp32 with numbers that were rounded to those types.
class PackedWeight {
 public:
  // value: [out, in], fp32, contiguous. type: kFloat, kBFloat16, kHalf, kChar or kInt4.
  PackedWeight(const at::Tensor& value, at::ScalarType type,
               Multiplier multiplier = Multiplier::fastest, const InputHints& hints = {});
  // For a weight that is in int8 already. bytes: [out, in]; scales: [out], what each row was
  // multiplied by.
  PackedWeight(const at::Tensor& bytes, const at::Tensor& scales);
  // The weight whose parts() these were, in a process with the same describe_packing. The other
  // arguments are those that it was made with.
  PackedWeight(const PackedParts& parts, at::ScalarType type, std::int64_t outputs,
               bool has_outliers);

  // They share this object's memory.
  [[nodiscard]] PackedParts parts() const;

  // input: [rows, in], contiguous. Returns [rows, out]. The bias need not exist.
  [[nodiscard]] at::Tensor apply(const at::Tensor& input, const Matrix& bias, bool relu) const;

  // Calls take(result, its first column). A thread that works alone gets the result in slices of
  // `columns` columns, from first to last, and that must be a multiple of a panel's width.
  // Otherwise the result comes whole.
  void apply_in_slices(const at::Tensor& input, const Matrix& bias, std::size_t columns,
                       c10::function_ref<void(const Matrix&, std::size_t)> take) const;

  // That of the product, which is int8 for weights in 4 bits.
  [[nodiscard]] at::ScalarType type() const { return type_; }
  [[nodiscard]] std::int64_t outputs() const { return outputs_; }

  // An input in the kernel's type. `product` points into the two tensors.
  struct Prepared {
    at::Tensor operand, scales;
    PanelGemm product;
  };

  [[nodiscard]] Prepared prepare(const at::Tensor& input, const Matrix& bias, bool relu) const;

  // These two need the panel kernel, and more than 4 bits.
  // The weight as [out or more, depth] words, as the panels have them.
  [[nodiscard]] at::Tensor words() const;
  // The layer that has only these outputs. `words` is the result of that function.
  [[nodiscard]] PackedWeight select(const at::Tensor& words, const at::Tensor& outputs) const;

 private:
  void lay_out(const at::Tensor& weight, Multiplier multiplier);
  void allocate_scales();
  [[nodiscard]] at::Tensor quantize(const at::Tensor& value, const at::Tensor& input_gain);

  [[nodiscard]] at::Tensor to_nibbles(const at::Tensor& bytes);

  at::ScalarType type_;
  bool has_nibbles_;
  bool mixes_columns_;
  std::int64_t outputs_;
  std::shared_ptr<OneDnnWeight> onednn_;
  float largest_byte_ = 0;
  at::Tensor panels_;
  at::Tensor steps_;  // For int8, as in PanelEpilogue.
  at::Tensor sums_;
  at::Tensor input_factors_;  // For int8, optional: [in]. The weights were divided by them.
};

}  // namespace onmt::ops::cpu
