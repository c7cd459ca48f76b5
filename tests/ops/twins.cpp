#include "tests/ops/twins.h"

#include <ATen/Context.h>
#include <ATen/ops/randn.h>
#include <hwy/highway.h>
#include <hwy/targets.h>

#include <catch2/catch_test_macros.hpp>
#include <numeric>

#include "onmt/ops/dispatch.h"
#include "tests/device/test_device.h"
#include "tests/support/tensors.h"

namespace onmt::test {
namespace {

std::vector<at::Tensor> run(const std::function<at::Tensor(OpInputs&)>& op, OpInputs inputs) {
  const at::Tensor result = op(inputs);
  std::vector<at::Tensor> tensors = inputs.gradients();
  tensors.push_back(result);
  for (at::Tensor& tensor : tensors) tensor = tensor.defined() ? tensor.detach().cpu() : tensor;
  return tensors;
}

std::vector<at::Tensor> run_reference(const std::function<at::Tensor(OpInputs&)>& op,
                                      OpInputs inputs) {
  const ops::ReferenceOpsScope reference;
  return run(op, std::move(inputs));
}

void check_close(const std::vector<at::Tensor>& actual, const std::vector<at::Tensor>& expected,
                 double tolerance) {
  for (std::size_t tensor = 0; tensor < expected.size(); ++tensor) {
    INFO("tensor " << tensor + 1 << " of " << expected.size());
    CHECK(actual[tensor].scalar_type() == expected[tensor].scalar_type());
    CHECK(relative_error(actual[tensor], expected[tensor]) < tolerance);
  }
}

}  // namespace

OpInputs::OpInputs(at::ScalarType type, at::Device device, bool drops)
    : type_(type), device_(device), drops_(drops) {
  at::manual_seed(7);
}

at::Tensor OpInputs::random(at::IntArrayRef shape) const {
  return at::randn(shape).to(device_);
}

ops::Dropout OpInputs::dropout(double rate, std::int64_t rows) const {
  return keyed_dropout(drops_ ? rate : 0, rows);
}

at::Tensor OpInputs::activation(std::int64_t rows, std::int64_t columns, at::ScalarType type) {
  return activations_.emplace_back(random({rows, columns}).to(type).requires_grad_());
}

const ops::Parameter* OpInputs::parameter(at::IntArrayRef shape) {
  const at::Tensor value = random(shape).mul(0.3);
  // The gradient does not start at zero, so that an op that overwrites it is caught.
  return &parameters_.emplace_back(
      ops::Parameter{.value = value,
                     .compute_weight = shape.size() == 2 ? value.to(type_) : value,
                     .gradient = random(shape).mul(0.1)});
}

ops::Linear OpInputs::layer(std::int64_t out, std::int64_t in, bool has_bias) {
  return {.weight = parameter({out, in}), .bias = has_bias ? parameter({out}) : nullptr};
}

at::Tensor OpInputs::differentiate(const at::Tensor& output) {
  output.backward(at::randn(output.sizes()).to(output.options()));
  return output;
}

std::vector<at::Tensor> OpInputs::gradients() const {
  std::vector<at::Tensor> all;
  all.reserve(activations_.size() + parameters_.size());
  for (const at::Tensor& activation : activations_) all.push_back(activation.grad());
  for (const ops::Parameter& parameter : parameters_) all.push_back(parameter.gradient);
  return all;
}

ops::Dropout keyed_dropout(double rate, std::int64_t rows) {
  std::vector<std::uint32_t> keys(static_cast<std::size_t>(rows));
  std::iota(keys.begin(), keys.end(), 100U);
  return {
      .rate = rate, .site = 3, .row_keys = std::make_shared<const ops::RowKeys>(std::move(keys))};
}

void for_each_instruction_set(const std::function<void()>& body) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    INFO(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    body();
    hwy::SetSupportedTargetsForTest(0);
  }
}

void check_twins(const std::function<at::Tensor(OpInputs&)>& op, bool has_cuda_kernel) {
  // bf16 has 8 bits, and the two forms round at different places.
  for (const auto& [type, tolerance] : {std::pair{at::kFloat, 1e-5}, {at::kBFloat16, 2e-2}}) {
    const auto expected = run_reference(op, OpInputs(type));
    INFO(c10::toString(type));
    for_each_instruction_set([&] { check_close(run(op, OpInputs(type)), expected, tolerance); });
  }
  // A GPU sums in another order.
  for (const auto& [type, tolerance] :
       {std::pair{at::kFloat, 1e-4}, {at::kHalf, 1e-2}, {at::kBFloat16, 3e-2}}) {
    if (!test_device_has(type)) continue;
    INFO(c10::toString(type) << " on " << test_device().str());
    {
      INFO("with LibTorch's operators");
      check_close(run_reference(op, OpInputs(type, test_device(), /*drops=*/false)),
                  run_reference(op, OpInputs(type, at::kCPU, /*drops=*/false)), tolerance);
    }
    check_close(run(op, OpInputs(type, test_device(), /*drops=*/has_cuda_kernel)),
                run_reference(op, OpInputs(type, at::kCPU, /*drops=*/has_cuda_kernel)), tolerance);
  }
}

}  // namespace onmt::test
