#include <ATen/ops/ones.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/zeros.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>

#include "onmt/ops/ops.h"
#include "tests/ops/twins.h"

namespace onmt::test {
namespace {

struct Shape {
  std::int64_t rows;
  std::int64_t width;
};

// Below, at and past the widths of vectors and the sizes of parts.
auto odd_shapes() {
  return Catch::Generators::values<Shape>({{1, 5}, {7, 16}, {67, 37}, {130, 200}});
}

TEST_CASE("linear and its gradients match the reference form", "[device]") {
  const Shape shape = GENERATE(odd_shapes());
  const std::int64_t out = GENERATE(1, 19);
  const bool has_bias = GENERATE(false, true);
  check_twins([&](OpInputs& inputs) {
    const at::Tensor input = inputs.activation(shape.rows, shape.width, at::kFloat);
    return OpInputs::differentiate(ops::linear(input, inputs.layer(out, shape.width, has_bias)));
  });
}

TEST_CASE("feed_forward and its gradients match the reference form", "[device]") {
  const Shape shape = GENERATE(odd_shapes());
  const double rate = GENERATE(0.0, 0.3);
  const bool has_bias = GENERATE(false, true);
  check_twins([&](OpInputs& inputs) {
    const at::Tensor input = inputs.activation(shape.rows, shape.width, inputs.type());
    const ops::Linear inner = inputs.layer(51, shape.width, has_bias);
    const ops::Linear outer = inputs.layer(shape.width, 51, has_bias);
    return OpInputs::differentiate(
        ops::feed_forward(input, inner, outer, inputs.dropout(rate, shape.rows)));
  });
}

TEST_CASE("layer_norm and its gradients match the reference form", "[device]") {
  const Shape shape = GENERATE(odd_shapes());
  check_twins([&](OpInputs& inputs) {
    const at::Tensor input = inputs.activation(shape.rows, shape.width, at::kFloat).add(2);
    const ops::Norm norm{.gain = inputs.parameter({shape.width}),
                         .bias = inputs.parameter({shape.width})};
    return OpInputs::differentiate(ops::layer_norm(input, norm, 1e-2, inputs.type()));
  });
}

TEST_CASE("add_residual and its gradients match the reference form", "[device]") {
  const Shape shape = GENERATE(odd_shapes());
  const double rate = GENERATE(0.0, 0.3);
  check_twins([&](OpInputs& inputs) {
    const at::Tensor stream = inputs.activation(shape.rows, shape.width, at::kFloat);
    const at::Tensor branch = inputs.activation(shape.rows, shape.width, inputs.type());
    return OpInputs::differentiate(
        ops::add_residual(stream, branch, inputs.dropout(rate, shape.rows)));
  });
}

TEST_CASE("add_and_normalize and its gradients match the reference form", "[device]") {
  const Shape shape = GENERATE(odd_shapes());
  const bool uses_stream = GENERATE(false, true);
  check_twins([&](OpInputs& inputs) {
    const at::Tensor stream = inputs.activation(shape.rows, shape.width, at::kFloat);
    const at::Tensor branch = inputs.activation(shape.rows, shape.width, inputs.type());
    const ops::Norm norm{.gain = inputs.parameter({shape.width}),
                         .bias = inputs.parameter({shape.width})};
    const auto [sum, output] = ops::add_and_normalize(
        stream, branch, inputs.dropout(0.3, shape.rows), norm, 1e-2, inputs.type());
    return OpInputs::differentiate(uses_stream ? sum.mul(output) : output);
  });
}

TEST_CASE("embed and its gradient match the reference form", "[device]") {
  const Shape shape = GENERATE(odd_shapes());
  const bool has_positions = GENERATE(false, true);
  std::vector<std::int32_t> ids;
  std::vector<std::int32_t> positions;
  for (std::int32_t row = 0; row < shape.rows; ++row) {
    ids.push_back(row * row % 11);
    positions.push_back(row % 6);
  }
  check_twins([&](OpInputs& inputs) {
    const ops::EmbeddingTables tables{
        .tokens = inputs.parameter({11, shape.width}),
        .token_scale = 3,
        .positions = has_positions ? inputs.random({6, shape.width}) : at::Tensor()};
    return OpInputs::differentiate(
        ops::embed(ids, positions, tables, inputs.dropout(0.2, shape.rows)));
  });
}

TEST_CASE("a layer trains even if nothing before it needs a gradient") {
  OpInputs inputs(at::kFloat);
  const ops::Linear layer = inputs.layer(2, 3, /*has_bias=*/false);
  layer.weight->gradient.zero_();
  ops::linear(at::ones({4, 3}), layer).sum().backward();
  CHECK(layer.weight->gradient.equal(at::ones({2, 3}).mul(4)));
}

TEST_CASE(
    "dropout drops at its rate, keeps the mean, and is unrelated between rows, columns and sites") {
  const auto mask = [](std::uint32_t site) {
    ops::Dropout dropout = keyed_dropout(0.3, 1000);
    dropout.site = site;
    return ops::add_residual(at::zeros({1000, 1000}), at::ones({1000, 1000}), dropout);
  };
  const auto is_near = [](const at::Tensor& values, double mean) {
    return std::abs(values.to(at::kDouble).mean().item<double>() - mean) <
           0.004;  // Four standard errors or more.
  };
  const at::Tensor first = mask(1);
  CHECK(is_near(first.eq(0), 0.3));
  CHECK(is_near(first, 1));
  CHECK(is_near(first.mul(first.roll(1, 0)), 1));
  CHECK(is_near(first.mul(first.roll(1, 1)), 1));
  CHECK(is_near(first.mul(mask(2)), 1));
}

TEST_CASE("the smooth activations and their gradients match the reference form", "[device]") {
  const ops::Smooth function =
      GENERATE(ops::Smooth::gelu, ops::Smooth::swish, ops::Smooth::gelu_tanh);
  const bool is_gated = GENERATE(false, true);
  check_twins([&](OpInputs& inputs) {
    const at::Tensor input = inputs.activation(9, 37, inputs.type()).mul(4);
    const at::Tensor up_projection =
        is_gated ? inputs.activation(9, 37, inputs.type()) : at::Tensor();
    return OpInputs::differentiate(
        ops::activate(input, up_projection, function, inputs.dropout(0.25, 9)));
  });
}

TEST_CASE("RMS norm and its gradients match the reference form", "[device]") {
  check_twins([&](OpInputs& inputs) {
    const at::Tensor input = inputs.activation(70, 37, at::kFloat).add(1);
    return OpInputs::differentiate(
        ops::layer_norm(input, {.gain = inputs.parameter({37})}, 1e-2, inputs.type()));
  });
}

}  // namespace
}  // namespace onmt::test
