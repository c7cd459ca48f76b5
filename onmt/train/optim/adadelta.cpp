// Adadelta (Zeiler, 2012), as OpenNMT-py configures torch.optim.Adadelta.

#include "onmt/train/optim/optimizer.h"

namespace onmt {
namespace {

// Moving averages of the squares of the gradient, and of the update before the learning rate.
std::vector<StateTensor> adadelta_state(const ops::Parameter& parameter,
                                        const OptimizerOptions& /*options*/) {
  const auto shape = parameter.value.sizes().vec();
  return {{.name = "mean_square", .shape = shape}, {.name = "mean_square_update", .shape = shape}};
}

void update_by_adadelta(std::span<const TrainedParameter> all, const OptimizerOptions& options,
                        const UpdateStep& step) {
  constexpr double kDecay = 0.9;
  constexpr double kEpsilon = 1e-6;
  update_in_slices(all, options, step, [&](const UpdateSlice& slice) {
    const at::Tensor& of_gradient = slice.state[0];
    const at::Tensor& of_update = slice.state[1];
    of_gradient.mul_(kDecay).addcmul_(slice.gradient, slice.gradient, 1 - kDecay);
    const at::Tensor& update = slice.gradient;
    update.div_(slice.scratch.copy_(of_gradient).add_(kEpsilon).sqrt_());
    update.mul_(slice.scratch.copy_(of_update).add_(kEpsilon).sqrt_());
    of_update.mul_(kDecay).addcmul_(update, update, 1 - kDecay);
    slice.value.add_(update, -step.rate);
  });
}

}  // namespace

const UpdateRule kAdadeltaRule{
    .state = adadelta_state, .update = update_by_adadelta, .scratch_elements = slice_elements};

}  // namespace onmt
