#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <memory>
#include <string>

#include "onmt/ops/cpu/gemm/gemm_kernels.h"

// Matrix products through oneDNN, for the instructions that our own kernels do not use. In a build
// without oneDNN, each function reports that it has no product to offer.
namespace onmt::ops::cpu {

// About the most memory that oneDNN may keep for the code and plans of onednn_gemm.
inline constexpr std::uint64_t kOneDnnCacheBytes = 40 << 20;

bool onednn_has_bf16();

// The library's version and the instructions that it uses here, which decide its layouts.
std::string describe_onednn();

// For training: result = left x right, or with `adds`, result += left x right. Returns false if the
// build or the processor has no such product.
bool onednn_gemm(const Matrix& result, const GemmOperand& left, const GemmOperand& right,
                 bool adds);

// What a caller requires of oneDNN's kernel: nothing, that it does not pack the weight again at
// each call as some do, or that it uses AMX.
enum class OneDnnDemand : std::uint8_t { none, packs_once, amx };

// For decoding: a weight in the layout that oneDNN wants, and the code that it has generated for it
// so far. A PackedWeight owns it, and several threads may multiply at once.
class OneDnnWeight {
 public:
  // weight: [out, in], contiguous, in any type of a product. Null if this build has no oneDNN, or
  // it has nothing for the type on this processor that meets the demand.
  static std::unique_ptr<OneDnnWeight> make(const at::Tensor& weight, OneDnnDemand demand);

  // From the results of the two functions below, in a process with the same describe_onednn.
  static std::unique_ptr<OneDnnWeight> restore(const at::Tensor& bytes, const at::Tensor& layout);
  [[nodiscard]] virtual at::Tensor bytes() const = 0;
  [[nodiscard]] virtual at::Tensor layout() const = 0;

  // Code is generated for each number of rows, so callers fill theirs up to this many.
  static std::int64_t filled_rows(std::int64_t rows);

  virtual ~OneDnnWeight() = default;

  // input: [filled rows, in] in the weight's type, or uint8 for int8. output: [filled rows, out],
  // fp32; for int8 its bytes become int32 sums.
  virtual void multiply(const at::Tensor& output, const at::Tensor& input) = 0;
};

}  // namespace onmt::ops::cpu
