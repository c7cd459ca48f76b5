#include "onmt/ops/cpu/matrix_product.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/randn.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

namespace onmt::test {
namespace {

TEST_CASE("large products match fp64, with either operand transposed") {
  const at::ScalarType type = GENERATE(at::kFloat, at::kBFloat16);
  const auto operand = [&](std::int64_t rows, std::int64_t columns, bool is_transposed) {
    return (is_transposed ? at::randn({columns, rows}).t() : at::randn({rows, columns})).to(type);
  };
  // Each size is a little past the tiles in which bf16 is emulated.
  const at::Tensor left = operand(513, 1025, GENERATE(false, true));
  const at::Tensor right = operand(1025, 530, GENERATE(false, true));
  const at::Tensor product = left.to(at::kDouble).mm(right.to(at::kDouble));
  const auto error = [](const at::Tensor& found, const at::Tensor& expected) {
    return ((found - expected).norm() / expected.norm()).item<double>();
  };

  const at::Tensor sums = at::randn({513, 530});
  const at::Tensor expected = product + sums;
  ops::cpu::multiply(sums, left, right, {.adds = true});
  CHECK(error(sums, expected) < 1e-5);

  const at::Tensor result = sums.to(type);
  ops::cpu::multiply(result, left, right);
  CHECK(error(result, product) < (type == at::kFloat ? 1e-5 : 0x1p-8));
}

}  // namespace
}  // namespace onmt::test
