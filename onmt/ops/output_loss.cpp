#include "onmt/ops/output_loss.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/tensor.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <vector>

#include "onmt/device/stop_signal.h"
#include "onmt/ops/cpu/affine.h"
#include "onmt/ops/cpu/loss_kernels.h"
#include "onmt/ops/linear.h"
#include "onmt/ops/plain.h"

namespace onmt::ops {
namespace {

struct Chunk {
  at::Tensor hidden;  // Outside the caller's graph, in the operand type.
  std::span<const std::int32_t> targets;
};

struct ChunkResult {
  LossTotals totals;
  at::Tensor hidden_gradient;  // If there is an objective.
};

ChunkResult plain_chunk(const Chunk& chunk, const Affine& layer,
                        const std::optional<Objective>& objective) {
  const c10::AutoGradMode gradients(objective.has_value());
  const at::Tensor hidden = chunk.hidden.detach().requires_grad_(objective.has_value());
  const at::Tensor targets = at::tensor(at::ArrayRef(chunk.targets.data(), chunk.targets.size()),
                                        hidden.options().dtype(at::kLong));
  const at::Tensor counts = targets.ne(kNoTarget);
  const at::Tensor log_probabilities = linear(hidden, layer).log_softmax(1, at::kFloat);
  const at::Tensor gold = log_probabilities.gather(1, targets.clamp_min(0).unsqueeze(1)).squeeze(1);
  if (objective) {
    const at::Tensor smoothed = gold.lerp(log_probabilities.mean(1), objective->label_smoothing);
    smoothed.mul(counts).sum().mul(-objective->scale).backward();
  }
  return {
      .totals =
          {.negative_log_likelihood = -gold.mul(counts).sum(at::kDouble).item<double>(),
           .correct =
               gold.eq(log_probabilities.amax(1)).logical_and(counts).sum().item<std::int64_t>(),
           .tokens = counts.sum().item<std::int64_t>()},
      .hidden_gradient = hidden.grad()};
}

ChunkResult tuned_chunk(const Chunk& chunk, const Affine& layer,
                        const std::optional<Objective>& objective) {
  const at::Tensor logits = cpu::weigh(chunk.hidden, layer, at::kFloat);
  cpu::SoftmaxLoss loss{
      .logits = cpu::view(logits), .bias = cpu::bias_of(layer), .targets = chunk.targets};
  at::Tensor gradient;
  if (objective) {
    loss.label_smoothing = static_cast<float>(objective->label_smoothing);
    loss.gradient_scale = static_cast<float>(objective->scale);
    gradient = layer.operand_type() == at::kFloat ? logits
                                                  : at::empty(logits.sizes(), layer.operand_type());
  }
  std::vector<cpu::RowScore> scores(chunk.targets.size());
  cpu::score_rows(scores, cpu::view(gradient), loss);

  ChunkResult result;
  for (std::size_t row = 0; row < scores.size(); ++row) {
    result.totals += {.negative_log_likelihood = scores[row].negative_log_likelihood,
                      .correct = scores[row].is_correct ? 1 : 0,
                      .tokens = chunk.targets[row] == kNoTarget ? 0 : 1};
  }
  if (objective) result.hidden_gradient = cpu::affine_backward(gradient, chunk.hidden, layer);
  return result;
}

}  // namespace

LossTotals output_loss(const at::Tensor& hidden, const Affine& layer,
                       std::span<const std::int32_t> targets,
                       const std::optional<Objective>& objective, std::int64_t chunk_rows) {
  const at::Tensor operand = hidden.to(layer.operand_type()).contiguous();
  const at::Tensor gradient =
      objective ? at::empty(operand.sizes(), operand.options()) : at::Tensor();
  const auto run_chunk = uses_plain_form(hidden) ? plain_chunk : tuned_chunk;
  LossTotals totals;
  for (std::int64_t first = 0; first < operand.size(0); first += chunk_rows) {
    throw_if_stopping();
    const std::int64_t rows = std::min(chunk_rows, operand.size(0) - first);
    const ChunkResult result =
        run_chunk({.hidden = operand.detach().narrow(0, first, rows),
                   .targets = targets.subspan(static_cast<std::size_t>(first),
                                              static_cast<std::size_t>(rows))},
                  layer, objective);
    totals += result.totals;
    if (objective) gradient.narrow(0, first, rows).copy_(result.hidden_gradient);
  }
  if (objective && operand.requires_grad()) operand.backward(gradient);
  return totals;
}

}  // namespace onmt::ops
