#include <ATen/Parallel.h>
#include <ATen/ops/cross_entropy_loss.h>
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

}  // namespace
}  // namespace onmt::test
