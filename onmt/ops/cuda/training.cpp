// The CUDA forms of the loss and of the Adam update.

#include <ATen/ops/zeros.h>

#include <utility>

#include "onmt/ops/base/uploads.h"
#include "onmt/ops/cuda/backend.h"

namespace onmt::ops::cuda {
namespace {

PendingLoss chunk_loss(const LossChunk& chunk, const Linear& layer,
                       const std::optional<Objective>& objective) {
  const at::Tensor logits = unbiased_logits(chunk.hidden, layer);
  const at::Tensor targets = device_indices(chunk.targets, logits.device());
  const at::Tensor totals = at::zeros({2}, logits.options().dtype(at::kDouble));
  const Objective wanted = objective.value_or(Objective{});
  launch(CrossEntropy{.logits = view(logits),
                      .bias = view_of(layer.bias),
                      .targets = indices_in(targets),
                      .totals = totals.data_ptr<double>(),
                      .differentiates = objective.has_value(),
                      .label_smoothing = static_cast<float>(wanted.label_smoothing),
                      .scale = static_cast<float>(wanted.scale)});
  if (objective) pass_back_logits(chunk.gradient, logits, chunk.hidden, layer);
  return {.negative_log_likelihood = PendingSum(totals[0]), .correct = PendingSum(totals[1])};
}

// One matrix of logits, with up to seven spare columns, which their gradient overwrites.
std::size_t loss_chunk_bytes(const LossShape& chunk, at::ScalarType compute_type, bool /*trains*/) {
  return chunk.rows * (chunk.vocabulary + 7) * c10::elementSize(compute_type);
}

void adam_update(std::span<const Trained> all, const AdamStep& step) {
  Adam kernel{.factors = adam_factors(step)};
  for (const auto& [parameter, mean, mean_square] : all) {
    const at::Tensor& value = parameter->value;
    const Matrix copy =
        parameter->compute_weight.is_same(value) ? Matrix{} : view(parameter->compute_weight);
    const std::int64_t end_block = kernel.blocks() + parts_in(value.numel(), Adam::kBlockElements);
    kernel.tensors.at(kernel.count++) = {.value = value.data_ptr<float>(),
                                         .gradient = gradient_of(parameter),
                                         .mean = mean.data_ptr<float>(),
                                         .mean_square = mean_square.data_ptr<float>(),
                                         .compute_weight = copy.data,
                                         .elements = value.numel(),
                                         .end_block = static_cast<std::int32_t>(end_block),
                                         .compute_type = copy.type};
    if (kernel.count < Adam::kMostTensors) continue;
    launch(kernel);
    kernel.count = 0;
  }
  launch(kernel);
}

}  // namespace

void add_training_ops(Backend& backend) {
  backend.chunk_loss = cuda::chunk_loss;
  backend.adam_update = cuda::adam_update;
  // Each chunk reads the whole layer, and reads and writes its gradient.
  backend.footprint.loss_chunk_rows = 4096;
  backend.footprint.loss_chunk_bytes = loss_chunk_bytes;
  backend.footprint.loss_vectors = 4;  // The targets, the ids, their positions and dropout's keys.
}

}  // namespace onmt::ops::cuda
