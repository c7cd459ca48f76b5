// Adafactor (Shazeer and Stern, 2018), as OpenNMT-py has it: with momentum, with decay rates that
// rise from 0, and with steps that are relative to the size of the weights.
//
// Each of the matrices or biases that a parameter stacks is treated alone, since they are separate
// tensors in OpenNMT-py. The gradient serves as working space, so all temporaries are vectors.

#include <ATen/ops/linalg_vector_norm.h>

#include <cmath>

#include "onmt/train/optim/optimizer.h"

namespace onmt {
namespace {

// Beside the mean gradient: moving averages of its squares, for a matrix only summed by row and by
// column.
std::vector<StateTensor> adafactor_state(const ops::Parameter& parameter,
                                         const OptimizerOptions& /*options*/) {
  const auto shape = parameter.value.sizes().vec();
  if (shape.size() == 1)
    return {{.name = "mean", .shape = shape}, {.name = "mean_square", .shape = shape}};
  return {
      {.name = "mean", .shape = shape},
      {.name = "row_squares", .shape = {shape[0]}},
      {.name = "column_squares", .shape = {parameter.stacked, shape[1]}, .follows_rows = false}};
}

// With this decay in update `number`, a moving average has no bias towards its start.
double unbiased_decay(double decay, double number) {
  return decay * (1 - std::pow(decay, number - 1)) / (1 - std::pow(decay, number));
}

// [stacked, rows, columns] to [stacked, 1, 1]. One norm over a whole matrix would lose digits.
at::Tensor root_mean_square(const at::Tensor& parts) {
  const at::Tensor by_row = at::linalg_vector_norm(parts, 2, {2}, /*keepdim=*/true);
  return at::linalg_vector_norm(by_row, 2, {1}, /*keepdim=*/true)
      .div_(std::sqrt(static_cast<double>(parts.size(1) * parts.size(2))));
}

void apply_adafactor(const TrainedParameter& trained, const UpdateStep& step) {
  constexpr double kLeastSquare = 1e-30;
  constexpr double kLeastWeightSize = 1e-3;  // So that weights that start at zero can move.
  const auto number = static_cast<double>(step.number);
  const double mean_decay = unbiased_decay(0.9, number);
  const double square_decay = unbiased_decay(0.999, number);

  const ops::Parameter& parameter = *trained.parameter;
  const std::int64_t stacked = parameter.stacked;
  const bool is_matrix = parameter.value.dim() == 2;
  // As [stacked, rows, columns]. Each part of a vector is one row.
  const auto in_parts = [&](const at::Tensor& whole) {
    return is_matrix ? whole.view({stacked, -1, whole.size(1)}) : whole.view({stacked, 1, -1});
  };
  const auto add_to_average = [&](const at::Tensor& average, const at::Tensor& latest) {
    average.mul_(square_decay).add_(latest, 1 - square_decay);
  };
  const at::Tensor value = in_parts(parameter.value);
  const at::Tensor mean = in_parts(trained.state[0].values);
  const at::Tensor work = in_parts(parameter.gradient);

  mean.mul_(mean_decay).add_(work, 1 - mean_decay);
  work.mul_(work).add_(kLeastSquare);
  if (is_matrix) {
    const at::Tensor rows = trained.state[1].values.view({stacked, -1, 1});
    const at::Tensor columns = trained.state[2].values.view({stacked, 1, -1});
    add_to_average(rows, work.sum(2, /*keepdim=*/true));
    add_to_average(columns, work.sum(1, /*keepdim=*/true));
    // The two factors are applied in turn. Their product underflows where a gradient has been zero
    // so far, as that of a LoRA adapter's first matrix is in the first step.
    work.copy_(mean).mul_(rows.rsqrt());
    work.mul_(columns.div(columns.sum(2, /*keepdim=*/true)).rsqrt_());
  } else {
    const at::Tensor mean_square = in_parts(trained.state[1].values);
    add_to_average(mean_square, work);
    work.copy_(mean_square).rsqrt_().mul_(mean);
  }
  // The mean has no bias left to correct, but OpenNMT-py divides by this all the same.
  work.div_(1 - std::pow(mean_decay, number));
  const at::Tensor size = root_mean_square(value).clamp_min_(kLeastWeightSize);
  value.addcmul_(work, size.div_(root_mean_square(work).clamp_min_(1)), -step.rate);
}

void update_by_adafactor(std::span<const TrainedParameter> all, const OptimizerOptions& options,
                         const UpdateStep& step) {
  for (const TrainedParameter& trained : all) {
    prepare_gradient(*trained.parameter, options, step);
    apply_adafactor(trained, step);
    finish_update(*trained.parameter);
  }
}

}  // namespace

const UpdateRule kAdafactorRule{.state = adafactor_state, .update = update_by_adafactor};

}  // namespace onmt
