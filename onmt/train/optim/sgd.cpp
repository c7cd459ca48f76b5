// Stochastic gradient descent, without momentum.

#include "onmt/ops/ops.h"
#include "onmt/train/optim/optimizer.h"

namespace onmt {
namespace {

std::vector<StateTensor> sgd_state(const ops::Parameter& /*parameter*/,
                                   const OptimizerOptions& /*options*/) {
  return {};
}

void update_by_sgd(std::span<const TrainedParameter> all, const OptimizerOptions& options,
                   const UpdateStep& step) {
  std::vector<ops::Trained> trained;
  trained.reserve(all.size());
  for (const TrainedParameter& each : all) trained.push_back({.parameter = each.parameter});
  ops::sgd_update(trained, step.rate * step.gradient_scale, 1 - (step.rate * options.weight_decay));
}

}  // namespace

const UpdateRule kSgdRule{.state = sgd_state, .update = update_by_sgd};

}  // namespace onmt
