#include <ATen/Parallel.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/full.h>
#include <ATen/ops/logspace.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/zeros.h>
#include <c10/util/ScopeExit.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>

#include "onmt/ops/cpu/gemm/gemm.h"
#include "onmt/ops/cpu/kernels/tensor_view.h"
#include "onmt/ops/dispatch.h"
#include "onmt/runtime/int16_products.h"
#include "tests/ops/twins.h"
#include "tests/support/tensors.h"

namespace onmt::test {
namespace {

using ops::cpu::view;

struct GemmShape {
  std::int64_t rows, depth, columns;
};

// A random matrix with NaN between its rows, which must never be read as part of it.
class GuardedMatrix {
 public:
  GuardedMatrix(std::int64_t rows, std::int64_t columns, at::ScalarType type,
                bool is_transposed = false)
      : is_transposed_(is_transposed) {
    if (is_transposed) std::swap(rows, columns);
    stored_ = at::full({rows, columns + 3}, std::nan(""), type).narrow(1, 0, columns);
    stored_.copy_(at::randn({rows, columns}));
  }

  [[nodiscard]] at::Tensor exact() const {
    return (is_transposed_ ? stored_.t() : stored_).to(at::kDouble);
  }
  [[nodiscard]] ops::cpu::GemmOperand operand() const {
    return {.stored = view(stored_), .is_transposed = is_transposed_};
  }

 private:
  bool is_transposed_;
  at::Tensor stored_;
};

double tolerance_of(at::ScalarType type) {
  return type == at::kFloat ? 1e-5 : 0x1p-8;
}

TEST_CASE("products match fp64, with either operand transposed") {
  const at::ScalarType type = GENERATE(at::kFloat, at::kBFloat16);
  // Around the edges of a tile, then past each size of block.
  const auto [rows, depth, columns] =
      GENERATE(GemmShape{1, 1, 1}, GemmShape{3, 2, 17}, GemmShape{11, 33, 64},
               GemmShape{50, 31, 130}, GemmShape{203, 515, 9}, GemmShape{5, 500, 801},
               GemmShape{7, 12301, 70}, GemmShape{1031, 3075, 2});
  const GuardedMatrix left(rows, depth, type, GENERATE(false, true));
  const GuardedMatrix right(depth, columns, type, GENERATE(false, true));
  const at::Tensor product = left.exact().mm(right.exact());
  CAPTURE(type, rows, depth, columns, left.operand().is_transposed, right.operand().is_transposed);
  // Where oneDNN has bf16, `gemm` would never emulate it.
  const auto multiply = GENERATE(&ops::cpu::gemm, &ops::cpu::parallel_gemm);
  if (type == at::kFloat && multiply != &ops::cpu::gemm) return;
  for_each_instruction_set([&] {
    // With the product's signs, since a sum that cancels has no small relative error.
    const at::Tensor sums = at::randn(product.sizes()).copysign_(product.to(at::kFloat));
    const at::Tensor expected = product + sums;
    multiply(view(sums), left.operand(), right.operand(), {.adds = true});
    CHECK(relative_error(sums, expected) < 1e-5);

    const at::Tensor room = at::full({product.size(0), product.size(1) + 1}, 7, type);
    const at::Tensor result = room.narrow(1, 0, product.size(1));
    multiply(view(result), left.operand(), right.operand(), {});
    CHECK(relative_error(result, product) < tolerance_of(type));
    CHECK(room.select(1, -1).eq(7).all().item<bool>());
  });
}

TEST_CASE("a product transforms its sums, however deep it is") {
  const at::ScalarType type = GENERATE(at::kFloat, at::kBFloat16);
  const std::int64_t depth = GENERATE(9, 12301);
  const GuardedMatrix left(17, depth, type);
  const GuardedMatrix right(depth, 83, type);
  const at::Tensor bias = at::randn({83});
  const at::Tensor gate = at::randn({17, 83}).to(type);
  const at::Tensor residual = at::randn({17, 83});
  const ops::Dropout dropout = keyed_dropout(0.3, 17);
  const at::Tensor activated = (left.exact().mm(right.exact()) + bias).relu().to(at::kFloat);
  const at::Tensor expected =
      (ops::reference_backend().drop_out(activated, dropout) * gate.gt(0) * 3) + residual;
  for_each_instruction_set([&] {
    const at::Tensor result = at::randn({17, 83});
    ops::cpu::gemm(view(result), left.operand(), right.operand(),
                   {.transform = {.bias = view(bias),
                                  .relu = true,
                                  .dropout = dropout,
                                  .gate = view(gate),
                                  .gate_scale = 3,
                                  .residual = view(residual)}});
    CHECK(relative_error(result, expected) < 1e-5);
  });
}

TEST_CASE("a layer's gradients are added once, however the threads share the product") {
  const at::ScalarType type = GENERATE(at::kFloat, at::kBFloat16);
  const auto [rows, depth, columns] = GENERATE(GemmShape{53, 1301, 70}, GemmShape{5, 101, 1700},
                                               GemmShape{401, 101, 20}, GemmShape{9, 4200, 300});
  const GuardedMatrix left(rows, depth, type, /*is_transposed=*/true);
  const GuardedMatrix right(depth, columns, type);
  const int threads = at::get_num_threads();
  at::set_num_threads(GENERATE(1, 2, 4, 17));
  for_each_instruction_set([&] {
    const at::Tensor of_weight = at::randn({left.exact().size(0), right.exact().size(1)});
    const at::Tensor of_bias = at::randn({of_weight.size(0)});
    const at::Tensor expected_of_weight = of_weight + left.exact().mm(right.exact());
    const at::Tensor expected_of_bias = of_bias + left.exact().sum(1);
    ops::cpu::gemm(view(of_weight), left.operand(), right.operand(),
                   {.adds = true, .left_sums = view(of_bias)});
    CHECK(relative_error(of_weight, expected_of_weight) < 1e-5);
    CHECK(relative_error(of_bias, expected_of_bias) < 1e-5);
  });
  at::set_num_threads(threads);
}

[[nodiscard]] auto round_to_int16() {
  const bool before = rounds_products_to_int16.exchange(true);
  return c10::make_scope_exit([before] { rounds_products_to_int16 = before; });
}

TEST_CASE("kept panels give the same products, without reading the operand again") {
  const at::ScalarType type = GENERATE(at::kFloat, at::kBFloat16, at::kShort);
  const auto rounding = round_to_int16();
  rounds_products_to_int16 = type == at::kShort;
  const at::ScalarType stored = type == at::kShort ? at::kFloat : type;
  const auto [rows, depth, columns] = GENERATE(GemmShape{24, 24, 24}, GemmShape{31, 257, 65},
                                               GemmShape{64, 513, 801}, GemmShape{530, 6201, 70});
  const bool is_transposed = GENERATE(false, true);
  const GuardedMatrix left(rows, depth, stored);
  const GuardedMatrix right(depth, columns, stored, is_transposed);
  const GuardedMatrix other(depth, columns, stored, is_transposed);
  const auto bytes = static_cast<std::int64_t>(ops::cpu::kept_panel_bytes(
      static_cast<std::size_t>(depth), static_cast<std::size_t>(columns), stored));
  CAPTURE(type, rows, depth, columns, is_transposed);
  const auto restore =
      c10::make_scope_exit([threads = at::get_num_threads()] { at::set_num_threads(threads); });
  const auto product = [&](const GuardedMatrix& factor, ops::cpu::KeptPanels* kept, int threads) {
    at::set_num_threads(threads);
    at::Tensor result = at::zeros({left.exact().size(0), factor.exact().size(1)}, stored);
    ops::cpu::GemmOperand operand = factor.operand();
    operand.kept = kept;
    ops::cpu::parallel_gemm(view(result), left.operand(), operand, {});
    return result;
  };
  for_each_instruction_set([&] {
    const at::Tensor room = at::full({2 * bytes}, 0xFF, at::kByte);
    ops::cpu::KeptPanels kept{.room = room.data_ptr()};
    const at::Tensor expected = product(right, nullptr, 1);
    CHECK(product(right, &kept, 4).equal(expected));
    CHECK(product(other, &kept, 1).equal(expected));
    CHECK(product(other, &kept, 3).equal(expected));
    CHECK(room.slice(0, bytes).eq(0xFF).all().item<bool>());
  });
}

TEST_CASE("int16 products are several times closer to fp64 than bf16's rounding is") {
  const auto rounding = round_to_int16();
  const auto [rows, depth, columns] =
      GENERATE(GemmShape{24, 24, 24}, GemmShape{31, 33, 65}, GemmShape{203, 515, 41},
               GemmShape{25, 512, 801}, GemmShape{50, 2305, 130});
  const GuardedMatrix left(rows, depth, at::kFloat, GENERATE(false, true));
  const GuardedMatrix right(depth, columns, at::kFloat, GENERATE(false, true));
  const at::Tensor product = left.exact().mm(right.exact());
  const auto halved = [](const GuardedMatrix& matrix) {
    return matrix.exact().to(at::kBFloat16).to(at::kDouble);
  };
  const double of_bf16 = relative_error(halved(left).mm(halved(right)), product);
  CAPTURE(rows, depth, columns, left.operand().is_transposed, right.operand().is_transposed);
  for_each_instruction_set([&] {
    const at::Tensor result = at::full(product.sizes(), 7, at::kFloat);
    ops::cpu::gemm(view(result), left.operand(), right.operand());
    CHECK(relative_error(result, product) < of_bf16 / 4);
    CHECK(relative_error(result, product) > 1e-5);  // It was not fp32.
    if (!left.operand().is_transposed) return;
    const at::Tensor sums = at::zeros({product.size(0)});
    ops::cpu::gemm(view(result), left.operand(), right.operand(),
                   {.adds = true, .left_sums = view(sums)});
    CHECK(relative_error(result, 2 * product) < of_bf16 / 4);
    CHECK(relative_error(sums, left.exact().sum(1)) < of_bf16 / 4);
  });
}

TEST_CASE("int16 products scale each row alone, and neither overflow nor hide a NaN") {
  const auto rounding = round_to_int16();
  const bool is_transposed = GENERATE(false, true);
  // Equal rows make the largest sums, and a row with one element makes the largest factor.
  const at::Tensor pattern = at::randn({1, 512}).repeat({32, 1});
  pattern[1].zero_()[7] = -1;
  pattern[2].fill_(1);
  const at::Tensor rows = pattern * at::logspace(-12, 12, 32).unsqueeze(1);
  const at::Tensor expected = rows.to(at::kDouble).mm(rows.t().to(at::kDouble));
  const at::Tensor lengths = expected.diagonal().sqrt();
  rows[3].zero_();
  rows[4][100] = std::nan("");
  rows[5][511] = INFINITY;
  const at::Tensor stored = is_transposed ? rows.t().contiguous() : rows;
  for_each_instruction_set([&] {
    const at::Tensor result = at::zeros({32, 32});
    ops::cpu::gemm(view(result), {.stored = view(stored), .is_transposed = is_transposed},
                   {.stored = view(stored), .is_transposed = !is_transposed});
    const at::Tensor errors = (result - expected).abs() / lengths.outer(lengths);
    for (const auto& [first, end] : {std::pair(0, 3), {6, 32}}) {
      CHECK(errors.slice(0, first, end).slice(1, 0, 3).max().item<double>() < 1e-3);
      CHECK(errors.slice(0, first, end).slice(1, 6).max().item<double>() < 1e-3);
    }
    CHECK(result[3].slice(0, 6).eq(0).all().item<bool>());
    CHECK_FALSE(result.slice(0, 4, 6).isfinite().any().item<bool>());
  });
}

}  // namespace
}  // namespace onmt::test
