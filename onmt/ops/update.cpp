#include "onmt/ops/update.h"

#include <ATen/ops/_foreach_add.h>
#include <ATen/ops/_foreach_copy.h>
#include <ATen/ops/_foreach_mul.h>
#include <ATen/ops/_foreach_zero.h>
#include <ATen/ops/_fused_adam.h>
#include <ATen/ops/full.h>
#include <ATen/ops/linalg_vector_norm.h>

#include <cmath>
#include <vector>

#include "onmt/ops/cpu/update_kernels.h"
#include "onmt/ops/plain.h"

namespace onmt::ops {
namespace {

cpu::Matrix flat_view(const at::Tensor& tensor) {
  return cpu::view(tensor.view({-1}));
}

// For the operators that take all tensors at once, and so launch few kernels.
struct Lists {
  std::vector<at::Tensor> values, gradients, means, mean_squares;
  std::vector<at::Tensor> own_operands, their_values;

  explicit Lists(std::span<const Trained> all) {
    for (const auto& [parameter, mean, mean_square] : all) {
      values.push_back(parameter->value);
      gradients.push_back(parameter->gradient);
      means.push_back(mean);
      mean_squares.push_back(mean_square);
      if (parameter->compute_weight.is_same(parameter->value)) continue;
      own_operands.push_back(parameter->compute_weight);
      their_values.push_back(parameter->value);
    }
  }

  void finish_update() const {
    if (!own_operands.empty()) at::_foreach_copy_(own_operands, their_values);
    at::_foreach_zero_(gradients);
  }
};

void fused_adam_update(std::span<const Trained> all, const AdamStep& step) {
  const Lists lists(all);
  const auto on_device = [&](double value) {
    return at::full({}, value, lists.values[0].options());
  };
  const std::vector numbers(all.size(), on_device(static_cast<double>(step.number)));
  if (step.decouples_decay && step.weight_decay > 0)
    at::_foreach_mul_(lists.values, 1 - (step.rate * step.weight_decay));
  at::_fused_adam_(lists.values, lists.gradients, lists.means, lists.mean_squares,
                   /*max_exp_avg_sqs=*/{}, numbers, step.rate, step.beta1, step.beta2,
                   step.decouples_decay ? 0 : step.weight_decay, step.epsilon, /*amsgrad=*/false,
                   /*maximize=*/false,
                   /*grad_scale=*/on_device(1 / step.gradient_scale));
  lists.finish_update();
}

}  // namespace

PendingSum sum_of_squares(const at::Tensor& values) {
  if (!uses_plain_form(values)) return PendingSum(cpu::sum_of_squares(flat_view(values)));
  // LibTorch's norm on the CPU loses digits over a long vector.
  const std::int64_t part_size = values.is_cpu() ? 1 << 16 : values.numel();
  PendingSum sum;
  for (const at::Tensor& part : values.view({-1}).split(part_size))
    sum += PendingSum(at::linalg_vector_norm(part).to(at::kDouble).square());
  return sum;
}

void adam_update(std::span<const Trained> all, const AdamStep& step) {
  if (uses_plain_form(all[0].parameter->value)) {
    fused_adam_update(all, step);
    return;
  }
  const auto number = static_cast<double>(step.number);
  const cpu::AdamFactors factors{
      .gradient_scale = static_cast<float>(step.gradient_scale),
      .mean_rate = static_cast<float>(1 - step.beta1),
      .square_rate = static_cast<float>(1 - step.beta2),
      .step_size = static_cast<float>(step.rate / (1 - std::pow(step.beta1, number))),
      .root_correction = static_cast<float>(1 / std::sqrt(1 - std::pow(step.beta2, number))),
      .epsilon = static_cast<float>(step.epsilon),
      .penalty = static_cast<float>(step.decouples_decay ? 0 : step.weight_decay),
      .kept = static_cast<float>(step.decouples_decay ? 1 - (step.rate * step.weight_decay) : 1)};
  for (const auto& [parameter, mean, mean_square] : all) {
    const bool has_own_operand = !parameter->compute_weight.is_same(parameter->value);
    cpu::apply_adam({.value = flat_view(parameter->value),
                     .compute_weight = has_own_operand ? flat_view(parameter->compute_weight) : cpu::Matrix{},
                     .gradient = flat_view(parameter->gradient),
                     .mean = flat_view(mean),
                     .mean_square = flat_view(mean_square)},
                    factors);
  }
}

void sgd_update(std::span<const Trained> all, double rate, double kept) {
  const Lists lists(all);
  if (kept != 1) at::_foreach_mul_(lists.values, kept);
  at::_foreach_add_(lists.values, lists.gradients, -rate);
  lists.finish_update();
}

}  // namespace onmt::ops
