// Adam (Kingma and Ba, 2015) and AdamW (Loshchilov and Hutter, 2019). Each back end of the ops has
// a fused kernel for them.

#include "onmt/ops/ops.h"
#include "onmt/train/optim/optimizer.h"

namespace onmt {
namespace {

std::vector<StateTensor> adam_state(const ops::Parameter& parameter,
                                    const OptimizerOptions& /*options*/) {
  const auto shape = parameter.value.sizes().vec();
  return {{.name = "mean", .shape = shape}, {.name = "mean_square", .shape = shape}};
}

void update_by_adam(std::span<const TrainedParameter> all, const OptimizerOptions& options,
                    const UpdateStep& step) {
  std::vector<ops::Trained> trained;
  trained.reserve(all.size());
  for (const auto& [parameter, state] : all) {
    trained.push_back(
        {.parameter = parameter, .mean = state[0].values, .mean_square = state[1].values});
  }
  ops::adam_update(trained, {.rate = step.rate,
                             .beta1 = options.beta1,
                             .beta2 = options.beta2,
                             .epsilon = options.epsilon,
                             .number = step.number,
                             .gradient_scale = step.gradient_scale,
                             .weight_decay = options.weight_decay,
                             .decouples_decay = options.decouples_decay});
}

}  // namespace

const UpdateRule kAdamRule{.state = adam_state, .update = update_by_adam};

}  // namespace onmt
