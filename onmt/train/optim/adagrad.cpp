// Adagrad (Duchi et al., 2011), as OpenNMT-py configures torch.optim.Adagrad.

#include "onmt/train/optim/optimizer.h"

namespace onmt {
namespace {

std::vector<StateTensor> adagrad_state(const ops::Parameter& parameter,
                                       const OptimizerOptions& options) {
  return {{.name = "sum_of_squares",
           .shape = parameter.value.sizes().vec(),
           .start = options.accumulator_start}};
}

void update_by_adagrad(std::span<const TrainedParameter> all, const OptimizerOptions& options,
                       const UpdateStep& step) {
  constexpr double kEpsilon = 1e-10;
  update_in_slices(all, options, step, [&](const UpdateSlice& slice) {
    const at::Tensor& sum = slice.state[0].addcmul_(slice.gradient, slice.gradient);
    const at::Tensor& root = slice.scratch.copy_(sum).sqrt_().add_(kEpsilon);
    slice.value.addcdiv_(slice.gradient, root, -step.rate);
  });
}

}  // namespace

const UpdateRule kAdagradRule{
    .state = adagrad_state, .update = update_by_adagrad, .scratch_elements = slice_elements};

}  // namespace onmt
