#pragma once

#include <ATen/core/Tensor.h>

namespace onmt {

// Sinusoidal position encodings, sines and cosines interleaved. The table grows on demand, so no
// sequence is too long for it.
class SinusoidalPositions {
 public:
  explicit SinusoidalPositions(std::int64_t width) : width_(width) {}

  // [at least `positions`, width], fp32.
  const at::Tensor& table(std::int64_t positions);

 private:
  std::int64_t width_;
  at::Tensor table_;
};

}  // namespace onmt
