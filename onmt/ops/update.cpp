#include "onmt/ops/update.h"

#include <cmath>

#include "onmt/ops/cpu/update_kernels.h"
#include "onmt/ops/plain.h"

namespace onmt::ops {
namespace {

cpu::Matrix flat_view(const at::Tensor& tensor) {
  return cpu::view(tensor.view({-1}));
}

void finish_plain_update(const Parameter& parameter) {
  parameter.refresh_operand();
  parameter.gradient.zero_();
}

}  // namespace

double sum_of_squares(const at::Tensor& values) {
  if (uses_plain_form(values)) return values.square().sum(at::kDouble).item<double>();
  return cpu::sum_of_squares(flat_view(values));
}

void adam_update(const Parameter& parameter, const AdamMoments& moments, const AdamStep& step) {
  const auto number = static_cast<double>(step.number);
  const double step_size = step.rate / (1 - std::pow(step.beta1, number));
  const double root_correction = 1 / std::sqrt(1 - std::pow(step.beta2, number));
  if (uses_plain_form(parameter.value)) {
    const at::Tensor& gradient = parameter.gradient.mul_(step.gradient_scale);
    moments.mean.lerp_(gradient, 1 - step.beta1);
    moments.mean_square.lerp_(gradient.square(), 1 - step.beta2);
    const at::Tensor root = moments.mean_square.sqrt().mul_(root_correction).add_(step.epsilon);
    parameter.value.addcdiv_(moments.mean, root, -step_size);
    finish_plain_update(parameter);
    return;
  }
  const bool has_own_operand = !parameter.operand.is_same(parameter.value);
  cpu::apply_adam({.value = flat_view(parameter.value),
                   .operand = has_own_operand ? flat_view(parameter.operand) : cpu::Matrix{},
                   .gradient = flat_view(parameter.gradient),
                   .mean = flat_view(moments.mean),
                   .mean_square = flat_view(moments.mean_square)},
                  {.gradient_scale = static_cast<float>(step.gradient_scale),
                   .mean_rate = static_cast<float>(1 - step.beta1),
                   .square_rate = static_cast<float>(1 - step.beta2),
                   .step_size = static_cast<float>(step_size),
                   .root_correction = static_cast<float>(root_correction),
                   .epsilon = static_cast<float>(step.epsilon)});
}

void sgd_update(const Parameter& parameter, double rate) {
  parameter.value.add_(parameter.gradient, -rate);
  finish_plain_update(parameter);
}

}  // namespace onmt::ops
