#pragma once

#include <optional>

#include "onmt/ops/base/parameter.h"
#include "onmt/ops/cpu/gemm/sparse_kernels.h"

// A trained ReLU leaves few units active, about 4% in T5. Five of a feed-forward layer's six
// products in training involve only those, and are computed here without the zeros.
namespace onmt::ops::cpu {

// The result of ReLU and dropout, [rows, units], without its zeros. Copies share their memory.
class ActiveUnits {
 public:
  // Empty unless `hidden` is fp32, sparse enough, and has at least `width` rows, the model's width.
  // With fewer, the transposed weight would take more memory than the dense form saves. It is
  // also empty in a decoding loop, which must not allocate.
  static std::optional<ActiveUnits> of(const at::Tensor& hidden, std::int64_t width);

  // The outer layer's result: [rows, width].
  [[nodiscard]] at::Tensor forward(const Linear& outer) const;

  struct Layers {
    Linear inner, outer;
    float kept_scale = 1;  // That of the dropout between them.
  };
  // Adds to the gradients of what trains. With `passes_on`, it returns that of `input`.
  [[nodiscard]] at::Tensor backward(const at::Tensor& gradient, const at::Tensor& input,
                                    const Layers& layers, bool passes_on) const;

 private:
  ActiveUnits(at::Tensor starts, std::int64_t entries);

  [[nodiscard]] SparseRows rows() const;
  [[nodiscard]] ActiveUnits transposed(std::int64_t units) const;

  at::Tensor starts_, columns_, values_;
};

}  // namespace onmt::ops::cpu
