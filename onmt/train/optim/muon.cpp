// Muon (Jordan et al., 2024), as torch.optim.Muon has it with adjust_lr_fn="match_rms_adamw": a
// matrix moves along its Nesterov momentum with the singular values set to about 1, scaled so that
// Adam's learning rates suit. Embeddings, the output layer, vectors and LoRA's adapters go to Adam.
//
// Each of the matrices that a parameter stacks is treated alone. Matrices of one shape are worked
// on in batches, which gives each thread whole matrices and a GPU few launches.

#include <ATen/ops/_foreach_copy.h>
#include <ATen/ops/_foreach_lerp.h>
#include <ATen/ops/_foreach_mul.h>
#include <ATen/ops/linalg_vector_norm.h>

#include <algorithm>
#include <cmath>
#include <compare>
#include <map>
#include <utility>

#include "onmt/ops/ops.h"
#include "onmt/train/optim/optimizer.h"

namespace onmt {
namespace {

bool is_orthogonalized(const ops::Parameter& parameter) {
  using enum ops::ParameterRole;
  const ops::ParameterRole role = parameter.role;
  return parameter.value.dim() == 2 &&
         (role == weight || role == query_key_value || role == lstm_gates || role == gru_gates);
}

// Of one of the matrices that a parameter stacks.
struct MatrixShape {
  explicit MatrixShape(const ops::Parameter& parameter)
      : rows(parameter.value.size(0) / parameter.stacked), columns(parameter.value.size(1)) {}

  [[nodiscard]] std::int64_t side() const { return std::min(rows, columns); }
  // Its share of an ops::MatrixBatch.
  [[nodiscard]] std::int64_t work_elements() const { return 2 * side() * (rows + columns); }
  auto operator<=>(const MatrixShape&) const = default;

  std::int64_t rows;
  std::int64_t columns;
};

std::vector<StateTensor> muon_state(const ops::Parameter& parameter,
                                    const OptimizerOptions& options) {
  if (!is_orthogonalized(parameter)) return kAdamRule.state(parameter, options);
  return {{.name = "momentum", .shape = parameter.value.sizes().vec()}};
}

std::int64_t muon_scratch_elements(const ParameterSet& parameters) {
  constexpr std::int64_t kMatricesAtOnce = 16;
  constexpr std::int64_t kMostForSeveral = 1 << 24;
  std::int64_t largest = 0;
  for (const ops::Parameter& parameter : parameters.all()) {
    if (parameter.trains() && is_orthogonalized(parameter))
      largest = std::max(largest, MatrixShape(parameter).work_elements());
  }
  // It stays within the size of the state that Adam would have had in addition.
  return std::max(
      largest, std::min({kMatricesAtOnce * largest, kMostForSeveral, parameters.trained_count()}));
}

// Replaces each matrix by its orthogonalized form. `scratch` is a vector of the type to compute in.
void orthogonalize_in_batches(std::span<const at::Tensor> matrices, const MatrixShape& shape,
                              const at::Tensor& scratch) {
  constexpr double kLeastNorm = 1e-7;
  const auto most = static_cast<std::size_t>(scratch.numel() / shape.work_elements());
  for (std::size_t first = 0; first < matrices.size(); first += most) {
    const at::TensorList some(&matrices[first], std::min(most, matrices.size() - first));
    const auto count = static_cast<std::int64_t>(some.size());
    std::int64_t used = 0;
    const auto take = [&](std::int64_t rows, std::int64_t columns) {
      const std::int64_t start = std::exchange(used, used + (count * rows * columns));
      return scratch.slice(0, start, used).view({count, rows, columns});
    };
    const ops::MatrixBatch batch{.matrices = take(shape.rows, shape.columns),
                                 .spare = take(shape.rows, shape.columns),
                                 .gram = take(shape.side(), shape.side()),
                                 .factor = take(shape.side(), shape.side())};
    at::_foreach_copy_(batch.matrices.unbind(), some);
    batch.matrices.div_(
        at::linalg_vector_norm(batch.matrices, 2, {1, 2}, /*keepdim=*/true).clamp_min_(kLeastNorm));
    at::_foreach_copy_(some, ops::orthogonalize(batch).unbind());
  }
}

void update_matrices(std::span<const ops::Trained> all, const MatrixShape& shape,
                     const OptimizerOptions& options, const UpdateStep& step) {
  std::vector<at::Tensor> gradients;
  std::vector<at::Tensor> momenta;
  std::vector<at::Tensor> matrices;
  for (const ops::Trained& trained : all) {
    gradients.push_back(trained.parameter->gradient);
    momenta.push_back(trained.mean);
    for (const at::Tensor& matrix : gradients.back().split(shape.rows)) matrices.push_back(matrix);
  }
  at::_foreach_mul_(gradients, step.gradient_scale);
  at::_foreach_lerp_(momenta, gradients, 1 - options.muon_momentum);
  at::_foreach_lerp_(gradients, momenta, options.muon_momentum);
  // fp16 has too little range for gradients whose norm is not yet 1.
  const bool is_bf16 = all[0].parameter->compute_weight.scalar_type() == at::kBFloat16;
  orthogonalize_in_batches(matrices, shape,
                           is_bf16 ? step.scratch.view(at::kBFloat16) : step.scratch);
  const double rate = step.rate * options.muon_rate_scale;
  const double to_adam_size = 0.2 * std::sqrt(std::max(shape.rows, shape.columns));
  ops::sgd_update(all, rate * to_adam_size, 1 - (rate * options.weight_decay));
}

void update_by_muon(std::span<const TrainedParameter> all, const OptimizerOptions& options,
                    const UpdateStep& step) {
  std::map<MatrixShape, std::vector<ops::Trained>> by_shape;
  std::vector<TrainedParameter> for_adam;
  for (const TrainedParameter& trained : all) {
    if (is_orthogonalized(*trained.parameter)) {
      by_shape[MatrixShape(*trained.parameter)].push_back(
          {.parameter = trained.parameter, .mean = trained.state[0].values});
    } else {
      for_adam.push_back(trained);
    }
  }
  for (const auto& [shape, matrices] : by_shape) update_matrices(matrices, shape, options, step);
  OptimizerOptions without_decay = options;
  without_decay.weight_decay = 0;
  if (!for_adam.empty()) kAdamRule.update(for_adam, without_decay, step);
}

}  // namespace

const UpdateRule kMuonRule{
    .state = muon_state, .update = update_by_muon, .scratch_elements = muon_scratch_elements};

}  // namespace onmt
