#include "onmt/train/optim/optimizer.h"

#include <ATen/ops/full.h>
#include <c10/util/accumulate.h>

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

Optimizer::Optimizer(const OptimizerOptions& options, const ParameterSet& parameters)
    : options_(options), rule_(rule_of(options)) {
  for (const ops::Parameter& parameter : parameters.all()) {
    if (!parameter.trains()) continue;
    trained_.push_back({.parameter = &parameter, .state = rule_.state(parameter, options)});
    for (StateTensor& tensor : trained_.back().state)
      tensor.values = at::full(tensor.shape, tensor.start, parameter.value.options());
  }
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
  return bytes;
}

void Optimizer::update(double rate, double gradient_norm, double gradient_factor) {
  const bool clips = options_.max_grad_norm > 0 && gradient_norm > options_.max_grad_norm;
  const double scale = gradient_factor * (clips ? options_.max_grad_norm / gradient_norm : 1);
  rule_.update(trained_, options_,
               {.rate = rate, .gradient_scale = scale, .number = counts_.of_state + 1});
  ++counts_.of_run;
  ++counts_.of_state;
}

}  // namespace onmt
