#include <ATen/Parallel.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/kl_div.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros_like.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>

#include "onmt/ops/dispatch.h"
#include "onmt/ops/ops.h"
#include "tests/device/test_device.h"
#include "tests/ops/twins.h"
#include "tests/support/tensors.h"

namespace onmt::test {
namespace {

std::vector<std::int32_t> targets_of(std::int32_t rows, std::int32_t vocabulary) {
  std::vector<std::int32_t> targets;
  targets.reserve(static_cast<std::size_t>(rows));
  for (std::int32_t row = 0; row < rows; ++row)
    targets.push_back(row % 9 == 4 ? ops::kNoTarget : row * 71 % vocabulary);
  return targets;
}

TEST_CASE("output_loss and its gradients match the reference form", "[device]") {
  const std::int32_t vocabulary = GENERATE(5, 16, 203, 1601);
  const double smoothing = GENERATE(0.0, 0.1);
  const bool has_bias = GENERATE(false, true);
  check_twins([&](OpInputs& inputs) {
    const at::Tensor hidden = inputs.activation(30, 13, inputs.type());
    const auto totals =
        ops::output_loss(hidden, inputs.layer(vocabulary, 13, has_bias), targets_of(30, vocabulary),
                         ops::Objective{.label_smoothing = smoothing, .scale = 0.5},
                         /*chunk_rows=*/7)
            .read();
    return at::tensor({totals.negative_log_likelihood, static_cast<double>(totals.tokens)});
  });
}

TEST_CASE("output_loss matches LibTorch's cross-entropy for any chunk size") {
  OpInputs inputs(at::kFloat);
  const at::Tensor hidden = inputs.activation(40, 13, at::kFloat);
  const ops::Linear layer = inputs.layer(6, 13, /*has_bias=*/true);
  layer.weight->gradient.zero_();
  const auto targets = targets_of(40, 6);

  const at::Tensor hidden_twin = hidden.detach().requires_grad_();
  const at::Tensor weight = layer.weight->value.detach().requires_grad_();
  const at::Tensor logits = at::linear(hidden_twin, weight, layer.bias->value);
  const at::Tensor gold = at::tensor(targets).to(at::kLong);
  const auto cross_entropy = [&](double smoothing) {
    return at::cross_entropy_loss(logits, gold, {}, at::Reduction::Sum, ops::kNoTarget, smoothing);
  };
  cross_entropy(0.2).mul(0.25).backward();

  const auto totals =
      ops::output_loss(hidden, layer, targets,
                       ops::Objective{.label_smoothing = 0.2, .scale = 0.25}, GENERATE(1, 16, 256))
          .read();
  CHECK(std::abs(totals.negative_log_likelihood - cross_entropy(0).item<double>()) < 1e-4);
  CHECK(totals.tokens == 36);
  CHECK(totals.correct == logits.argmax(1).eq(gold).sum().item<std::int64_t>());
  CHECK(relative_error(hidden.grad(), hidden_twin.grad()) < 1e-5);
  CHECK(relative_error(layer.weight->gradient, weight.grad()) < 1e-5);
}

TEST_CASE("output_loss joins slices of the vocabulary whose logits are far apart") {
  const int threads = at::get_num_threads();
  at::set_num_threads(GENERATE(1, 3));
  check_twins([&](OpInputs& inputs) {
    const at::Tensor hidden = inputs.activation(300, 5, inputs.type());
    const ops::Linear layer = inputs.layer(1100, 5, /*has_bias=*/true);
    layer.bias->value.narrow(0, 0, 600).sub_(200);
    const auto totals =
        ops::output_loss(hidden, layer, targets_of(300, 1100), ops::Objective{}).read();
    return at::tensor({totals.negative_log_likelihood});
  });
  at::set_num_threads(threads);
}

TEST_CASE("in the reference form and on a device, of tied logits only one counts as correct",
          "[device]") {
  const c10::Device device = GENERATE(c10::Device(at::kCPU), test_device());
  std::optional<ops::ReferenceOpsScope> reference;
  if (device.is_cpu()) reference.emplace();
  OpInputs inputs(test_device_16_bit_type(), device);
  const ops::Linear layer = inputs.layer(3, 2, /*has_bias=*/false);
  layer.weight->compute_weight.zero_();
  CHECK(ops::output_loss(inputs.random({3, 2}), layer, std::vector{0, 1, 2}, std::nullopt)
            .read()
            .correct == 1);
}

TEST_CASE("a NaN weight makes the loss NaN", "[device]") {
  OpInputs inputs(at::kFloat, GENERATE(c10::Device(at::kCPU), test_device()));
  const ops::Linear layer = inputs.layer(40, 3, /*has_bias=*/false);
  layer.weight->value[17][0].fill_(std::nan(""));
  CHECK(std::isnan(ops::output_loss(inputs.random({1, 3}), layer, std::vector{2}, std::nullopt)
                       .read()
                       .negative_log_likelihood));
}

TEST_CASE("adam_update matches the reference form", "[device]") {
  const std::int64_t columns = GENERATE(1, 37, 5003);
  check_twins([&](OpInputs& inputs) {
    const ops::Parameter& parameter = *inputs.parameter({3, columns});
    const ops::Trained moments{.parameter = &parameter,
                               .mean = at::zeros_like(parameter.value),
                               .mean_square = at::zeros_like(parameter.value)};
    for (std::int64_t number = 1; number <= 3; ++number) {
      parameter.gradient.add_(inputs.random({3, columns}));
      ops::adam_update({&moments, 1}, {.rate = 0.1,
                                       .beta2 = 0.98,
                                       .number = number,
                                       .gradient_scale = 0.5,
                                       .weight_decay = 0.2,
                                       .decouples_decay = number == 2});
    }
    return at::stack({parameter.value, parameter.compute_weight.to(at::kFloat), moments.mean,
                      moments.mean_square});
  });
}

TEST_CASE("sum_of_squares matches the reference form", "[device]") {
  const std::int64_t count = GENERATE(1, 33, 20001);
  check_twins([&](OpInputs& inputs) {
    return at::tensor(ops::sum_of_squares(inputs.random({count})).read());
  });
}

TEST_CASE("twin_output_loss and its gradients match the reference form", "[device]") {
  const std::int32_t vocabulary = GENERATE(5, 16, 203);
  check_twins([&](OpInputs& inputs) {
    const at::Tensor hidden = inputs.activation(64, 13, inputs.type());
    const auto totals = ops::twin_output_loss(hidden, inputs.layer(vocabulary, 13, true),
                                              targets_of(30, vocabulary),
                                              {{.label_smoothing = 0.1, .scale = 0.5}, 3})
                            .read();
    return at::tensor({totals.negative_log_likelihood, static_cast<double>(totals.tokens)});
  });
}

TEST_CASE("twin_output_loss is R-Drop as LibTorch differentiates it, over several chunks") {
  constexpr std::int32_t kTokens = 700;
  OpInputs inputs(at::kFloat);
  const at::Tensor hidden = inputs.activation((2 * kTokens) + 3, 13, at::kFloat);
  const ops::Linear layer = inputs.layer(11, 13, /*has_bias=*/true);
  layer.weight->gradient.zero_();
  const auto targets = targets_of(kTokens, 11);

  const at::Tensor plain = hidden.detach().requires_grad_();
  const at::Tensor weight = layer.weight->value.detach().requires_grad_();
  const auto logits = at::linear(plain, weight, layer.bias->value).split(kTokens);
  const at::Tensor gold = at::tensor(targets).to(at::kLong);
  const auto cross_entropy = [&](std::size_t twin, double smoothing) {
    return at::cross_entropy_loss(logits[twin], gold, {}, at::Reduction::Sum, ops::kNoTarget,
                                  smoothing);
  };
  const auto divergence = [&](std::size_t twin) {
    return at::kl_div(logits[twin].log_softmax(1), logits[1 - twin].log_softmax(1),
                      at::Reduction::None, /*log_target=*/true)
        .sum(1)
        .mul(gold.ne(ops::kNoTarget))
        .sum();
  };
  // The paper's loss with a weight of 5, halved.
  const at::Tensor loss =
      cross_entropy(0, 0.2).add(cross_entropy(1, 0.2)).add(divergence(0).add(divergence(1)), 2.5);
  loss.mul(0.25 / 2).backward();

  const auto totals =
      ops::twin_output_loss(hidden, layer, targets, {{.label_smoothing = 0.2, .scale = 0.25}, 5})
          .read();
  CHECK(std::abs(totals.negative_log_likelihood -
                 (cross_entropy(0, 0).add(cross_entropy(1, 0)).item<double>() / 2)) < 1e-2);
  CHECK(totals.tokens == gold.ne(ops::kNoTarget).sum().item<std::int64_t>());
  const auto correct = logits[0].argmax(1).eq(gold).sum().add(logits[1].argmax(1).eq(gold).sum());
  CHECK(totals.correct == std::llround(correct.item<double>() / 2));
  CHECK(relative_error(hidden.grad(), plain.grad()) < 1e-5);
  CHECK(relative_error(layer.weight->gradient, weight.grad()) < 1e-5);
}

TEST_CASE("orthogonalize matches the reference form", "[device]") {
  using Shape = std::pair<std::int64_t, std::int64_t>;
  const Shape shape = GENERATE(Shape{70, 13}, Shape{13, 70}, Shape{1, 5});
  check_twins([&](OpInputs& inputs) {
    const auto [rows, columns] = shape;
    const std::int64_t side = std::min(rows, columns);
    // A type of 16 bits rounds too coarsely here for the usual tolerance.
    const at::Tensor values = inputs.random({3, rows, columns}).to(at::kFloat);
    const auto room = [&](at::IntArrayRef sizes) { return at::empty(sizes, values.options()); };
    return ops::orthogonalize({.matrices = values.div(values.norm()),
                               .spare = room(values.sizes()),
                               .gram = room({3, side, side}),
                               .factor = room({3, side, side})});
  });
}

TEST_CASE("in bf16, orthogonalize is about as near to fp32 as the reference form is") {
  const at::Tensor values = OpInputs(at::kFloat).random({2, 64, 96});
  const auto result_in = [&](at::ScalarType type) {
    return ops::orthogonalize({.matrices = values.div(values.norm()).to(type),
                               .spare = at::empty(values.sizes(), type),
                               .gram = at::empty({2, 64, 64}, type),
                               .factor = at::empty({2, 64, 64}, type)});
  };
  const at::Tensor tuned = result_in(at::kBFloat16);
  const ops::ReferenceOpsScope reference;
  const at::Tensor exact = result_in(at::kFloat);
  CHECK(relative_error(tuned, exact) < 2 * relative_error(result_in(at::kBFloat16), exact));
}

}  // namespace
}  // namespace onmt::test
