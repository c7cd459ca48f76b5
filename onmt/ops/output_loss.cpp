#include "onmt/ops/output_loss.h"

#include <ATen/ops/addcmul.h>
#include <ATen/ops/empty.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "onmt/device/progress.h"
#include "onmt/device/stop_signal.h"
#include "onmt/device/upload.h"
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
  PendingLoss loss;
  at::Tensor hidden_gradient;  // If there is an objective.
};

// The logits' gradient is written out, since autograd would hold several matrices of their size.
ChunkResult plain_chunk(const Chunk& chunk, const Affine& layer,
                        const std::optional<Objective>& objective) {
  const c10::AutoGradMode gradients(objective.has_value());
  const at::Tensor hidden = chunk.hidden.detach().requires_grad_(objective.has_value());
  const at::Tensor logits = linear(hidden, layer);
  const at::Tensor marked = upload(chunk.targets, hidden.device()).unsqueeze(1);
  const at::Tensor counts = marked.ne(kNoTarget);
  const at::Tensor targets = marked.clamp_min(0);
  const at::Tensor log_probabilities = logits.detach().log_softmax(1, at::kFloat);
  const at::Tensor gold = log_probabilities.gather(1, targets);
  // Logits of 16 bits often tie, and only one of them may count.
  const at::Tensor is_best = log_probabilities.argmax(1, /*keepdim=*/true).eq(targets);
  const PendingLoss loss{
      .negative_log_likelihood = PendingSum(gold.mul(counts).sum(at::kDouble).neg()),
      .correct = PendingSum(is_best.logical_and(counts).sum(at::kDouble))};
  if (!objective) return {.loss = loss};

  // A row's weight * (probabilities - smoothing / vocabulary - (1 - smoothing) at its target).
  const double smoothing = objective->label_smoothing;
  const at::Tensor weights = counts.to(at::kFloat).mul_(objective->scale);
  log_probabilities.exp_().scatter_(1, targets, gold.exp().sub_(1 - smoothing));
  at::Tensor gradient = logits.detach();
  at::addcmul_out(gradient, weights.mul(-smoothing / static_cast<double>(logits.size(1))),
                  log_probabilities, weights);
  logits.backward(gradient);
  return {.loss = loss, .hidden_gradient = hidden.grad()};
}

ChunkResult tuned_chunk(const Chunk& chunk, const Affine& layer,
                        const std::optional<Objective>& objective) {
  const at::Tensor logits = cpu::weigh(chunk.hidden, layer, at::kFloat);
  cpu::SoftmaxLoss loss{.logits = cpu::view(logits), .targets = chunk.targets};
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
  for (const cpu::RowScore& score : scores) {
    result.loss += {.negative_log_likelihood = PendingSum(score.negative_log_likelihood),
                    .correct = PendingSum(score.is_correct ? 1 : 0)};
  }
  if (objective) result.hidden_gradient = cpu::affine_backward(gradient, chunk.hidden, layer);
  return result;
}

}  // namespace

PendingLoss& PendingLoss::operator+=(const PendingLoss& other) {
  negative_log_likelihood += other.negative_log_likelihood;
  correct += other.correct;
  tokens += other.tokens;
  return *this;
}

LossTotals PendingLoss::read() const {
  return {.negative_log_likelihood = negative_log_likelihood.read(),
          .correct = std::llround(correct.read()),
          .tokens = tokens};
}

PendingLoss output_loss(const at::Tensor& hidden, const Affine& layer,
                        std::span<const std::int32_t> targets,
                        const std::optional<Objective>& objective,
                        std::optional<std::int64_t> chunk_rows) {
  const at::Tensor operand = hidden.to(layer.operand_type()).contiguous();
  const at::Tensor gradient =
      objective ? at::empty(operand.sizes(), operand.options()) : at::Tensor();
  const bool is_plain = uses_plain_form(hidden);
  const auto run_chunk = is_plain ? plain_chunk : tuned_chunk;
  const std::int64_t most_rows = chunk_rows.value_or(is_plain ? kPlainChunkRows : kTunedChunkRows);
  PendingLoss totals{.tokens = std::ssize(targets) - std::ranges::count(targets, kNoTarget)};
  for (std::int64_t first = 0; first < operand.size(0); first += most_rows) {
    note_progress();
    throw_if_stopping();
    const std::int64_t rows = std::min(most_rows, operand.size(0) - first);
    const ChunkResult result =
        run_chunk({.hidden = operand.detach().narrow(0, first, rows),
                   .targets = targets.subspan(static_cast<std::size_t>(first),
                                              static_cast<std::size_t>(rows))},
                  layer, objective);
    totals += result.loss;
    if (objective) gradient.narrow(0, first, rows).copy_(result.hidden_gradient);
  }
  if (objective && operand.requires_grad()) operand.backward(gradient);
  return totals;
}

}  // namespace onmt::ops
