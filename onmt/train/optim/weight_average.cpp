#include "onmt/train/optim/weight_average.h"

#include <ATen/ops/_foreach_lerp.h>
#include <ATen/ops/empty_like.h>

#include <algorithm>

namespace onmt {
namespace {

constexpr const char* kUnaveraged = "optimizer.unaveraged.";

std::string stored_name(const ops::Parameter& parameter) {
  return kUnaveraged + parameter.name;
}

}  // namespace

WeightAverage::WeightAverage(const OptimizerOptions& options, const ParameterSet& parameters)
    : options_(options) {
  for (const ops::Parameter& parameter : parameters.all()) {
    if (!parameter.trains()) continue;
    trained_.push_back(&parameter);
    if (options.average_decay > 0) averages_.push_back(at::empty_like(parameter.value));
  }
}

void WeightAverage::restart() {
  for (std::size_t index = 0; index < averages_.size(); ++index)
    averages_[index].copy_(trained_[index]->value);
}

void WeightAverage::read_state(const StoredValues& stored) {
  restart();
  for (const ops::Parameter* parameter : trained_) {
    if (!stored.file().has_tensor(stored_name(*parameter))) continue;
    stored.read_into(kUnaveraged, *parameter, parameter->value);
    parameter->refresh_compute_weight();
  }
}

void WeightAverage::update(std::int64_t number) {
  if (number == 1) restart();
  if (averages_.empty() || (number - 1) % options_.average_every != 0) return;
  std::vector<at::Tensor> values;
  values.reserve(trained_.size());
  for (const ops::Parameter* parameter : trained_) values.push_back(parameter->value);
  at::_foreach_lerp_(averages_, values,
                     std::max(options_.average_decay, 9 / (static_cast<double>(number) + 10)));
}

void WeightAverage::add_state_to(TensorFileContent& content) const {
  for (std::size_t index = 0; index < averages_.size(); ++index) {
    const ops::Parameter& parameter = *trained_[index];
    for (auto& [name, tensor] : content.tensors) {
      if (tensor.is_same(parameter.value)) tensor = averages_[index];
    }
    content.tensors.emplace_back(stored_name(parameter), parameter.value);
  }
}

void WeightAverage::swap() {
  for (std::size_t index = 0; index < averages_.size(); ++index) {
    // Between steps the gradient is all zeros, and so can serve as the third place.
    const ops::Parameter& parameter = *trained_[index];
    parameter.gradient.copy_(parameter.value);
    parameter.value.copy_(averages_[index]);
    averages_[index].copy_(parameter.gradient);
    parameter.gradient.zero_();
    parameter.refresh_compute_weight();
  }
}

}  // namespace onmt
