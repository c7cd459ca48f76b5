#pragma once

#include <ATen/core/Tensor.h>

#include <memory>

namespace onmt::ops::cpu {

// On oneDNN's kernel. Some would lay the weight out again at each call.
enum class Demand : std::uint8_t { none, packs_once, amx };

// A weight in the layout that oneDNN wants, and the code that it has generated for it so far.
class LibraryProduct {
 public:
  // weight: [out, in], contiguous, in any type of a product. Null if this build has no oneDNN, or
  // it has nothing for the type on this processor that meets the demand.
  static std::unique_ptr<LibraryProduct> make(const at::Tensor& weight, Demand demand);

  // Code is generated for each number of rows, so callers fill theirs up to this many.
  static std::int64_t filled_rows(std::int64_t rows);

  virtual ~LibraryProduct() = default;

  // input: [filled rows, in] in the weight's type, or uint8 for int8. output: [filled rows, out],
  // fp32; for int8 its bytes become int32 sums.
  virtual void multiply(const at::Tensor& output, const at::Tensor& input) = 0;
};

}  // namespace onmt::ops::cpu
