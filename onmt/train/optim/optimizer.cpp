#include "onmt/train/optim/optimizer.h"

#include <ATen/ops/_foreach_lerp.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/full.h>
#include <c10/util/accumulate.h>

#include <algorithm>
#include <stdexcept>

#include "onmt/runtime/block_pool.h"

namespace onmt {
namespace {

const UpdateRule& rule_of(const OptimizerOptions& options) {
  for (const OptimizerRow& row : kOptimizers) {
    if (row.info.name == options.name) return *row.rule;
  }
  throw std::logic_error("the table has no such optimizer");
}

std::uint64_t pooled_float_bytes(std::int64_t elements) {
  return BlockPool::rounded(static_cast<std::size_t>(elements) * sizeof(float));
}

}  // namespace

std::int64_t slice_elements(const ParameterSet& parameters) {
  // Large enough that a GPU does not spend its time on launches.
  constexpr std::int64_t kSliceElements = 1 << 20;
  return std::min(parameters.trained_count(), kSliceElements);
}

void prepare_gradient(const ops::Parameter& parameter, const OptimizerOptions& options,
                      const UpdateStep& step) {
  parameter.gradient.mul_(step.gradient_scale);
  if (options.weight_decay > 0) parameter.gradient.add_(parameter.value, options.weight_decay);
}

void finish_update(const ops::Parameter& parameter) {
  parameter.refresh_compute_weight();
  parameter.gradient.zero_();
}

void update_in_slices(std::span<const TrainedParameter> all, const OptimizerOptions& options,
                      const UpdateStep& step,
                      const std::function<void(const UpdateSlice&)>& update) {
  for (const TrainedParameter& trained : all) {
    const ops::Parameter& parameter = *trained.parameter;
    prepare_gradient(parameter, options, step);
    for (std::int64_t first = 0; first < parameter.value.numel(); first += step.scratch.numel()) {
      const std::int64_t count = std::min(step.scratch.numel(), parameter.value.numel() - first);
      const auto part = [&](const at::Tensor& whole) {
        return whole.view({-1}).narrow(0, first, count);
      };
      UpdateSlice slice{.value = part(parameter.value),
                        .gradient = part(parameter.gradient),
                        .scratch = step.scratch.narrow(0, 0, count)};
      for (const StateTensor& tensor : trained.state) slice.state.push_back(part(tensor.values));
      update(slice);
    }
    finish_update(parameter);
  }
}

Optimizer::Optimizer(const OptimizerOptions& options, const ParameterSet& parameters)
    : options_(options), rule_(rule_of(options)) {
  for (const ops::Parameter& parameter : parameters.all()) {
    if (!parameter.trains()) continue;
    trained_.push_back({.parameter = &parameter, .state = rule_.state(parameter, options)});
    for (StateTensor& tensor : trained_.back().state)
      tensor.values = at::full(tensor.shape, tensor.start, parameter.value.options());
  }
  if (rule_.scratch_elements != nullptr)
    scratch_ = at::empty({rule_.scratch_elements(parameters)}, parameters.gradients().options());
}

std::uint64_t Optimizer::bytes_for(const OptimizerOptions& options,
                                   const ParameterSet& parameters) {
  const UpdateRule& rule = rule_of(options);
  std::uint64_t bytes = 0;
  for (const ops::Parameter& parameter : parameters.all()) {
    if (!parameter.trains()) continue;
    for (const StateTensor& tensor : rule.state(parameter, options))
      bytes += pooled_float_bytes(c10::multiply_integers(tensor.shape));
  }
  if (rule.scratch_elements != nullptr)
    bytes += pooled_float_bytes(rule.scratch_elements(parameters));
  return bytes;
}

void Optimizer::update(double rate, double gradient_norm, double gradient_factor) {
  const bool clips = options_.max_grad_norm > 0 && gradient_norm > options_.max_grad_norm;
  const double scale = gradient_factor * (clips ? options_.max_grad_norm / gradient_norm : 1);
  rule_.update(
      trained_, options_,
      {.rate = rate, .gradient_scale = scale, .number = counts_.of_state + 1, .scratch = scratch_});
  ++counts_.of_run;
  ++counts_.of_state;
}

WeightAverage::WeightAverage(const WeightAverageOptions& options, const ParameterSet& parameters)
    : options_(options) {
  for (const ops::Parameter& parameter : parameters.all()) {
    if (!parameter.trains()) continue;
    trained_.push_back(&parameter);
    if (options.decay > 0) averages_.push_back(at::empty_like(parameter.value));
  }
}

void WeightAverage::restart() {
  for (std::size_t index = 0; index < averages_.size(); ++index)
    averages_[index].copy_(trained_[index]->value);
}

void WeightAverage::update(std::int64_t number) {
  if (number == 1) restart();
  if (averages_.empty() || (number - 1) % options_.every != 0) return;
  std::vector<at::Tensor> values;
  values.reserve(trained_.size());
  for (const ops::Parameter* parameter : trained_) values.push_back(parameter->value);
  at::_foreach_lerp_(averages_, values,
                     std::max(options_.decay, 9 / (static_cast<double>(number) + 10)));
}

void WeightAverage::swap() {
  for (std::size_t index = 0; index < averages_.size(); ++index) {
    // Between steps the gradient is all zeros, and so can serve as the temporary.
    const ops::Parameter& parameter = *trained_[index];
    parameter.gradient.copy_(parameter.value);
    parameter.value.copy_(averages_[index]);
    averages_[index].copy_(parameter.gradient);
    parameter.gradient.zero_();
    parameter.refresh_compute_weight();
  }
}

}  // namespace onmt
