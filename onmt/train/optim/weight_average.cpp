#include "onmt/train/optim/weight_average.h"

#include <ATen/ops/_foreach_lerp.h>
#include <ATen/ops/empty_like.h>

#include <algorithm>

namespace onmt {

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
