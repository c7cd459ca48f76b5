#pragma once

#include <ATen/core/Tensor.h>

#include <algorithm>
#include <limits>

// Header-only, since the support library does not link LibTorch.
namespace onmt::test {

// The L2 norm of the difference, over that of `expected`. Infinite if the shapes differ.
inline double relative_error(const at::Tensor& actual, const at::Tensor& expected) {
  if (actual.sizes() != expected.sizes()) return std::numeric_limits<double>::infinity();
  const at::Tensor wanted = expected.detach().to(at::kDouble);
  const auto difference = actual.detach().to(at::kDouble).sub(wanted).norm().item<double>();
  return difference / std::max(wanted.norm().item<double>(), 1e-30);
}

}  // namespace onmt::test
