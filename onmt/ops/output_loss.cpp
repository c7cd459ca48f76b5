#include "onmt/ops/output_loss.h"

#include <ATen/ops/addcmul.h>
#include <ATen/ops/empty.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <cmath>

#include "onmt/runtime/progress.h"
#include "onmt/runtime/stop_signal.h"
#include "onmt/runtime/upload.h"
#include "onmt/ops/cpu/sliced_loss.h"
#include "onmt/ops/linear.h"
#include "onmt/ops/plain.h"

namespace onmt::ops {
namespace {

struct Chunk {
  at::Tensor hidden;    // Outside the caller's graph, in the operand type.
  at::Tensor gradient;  // Room for its gradient, if there is an objective.
  std::span<const std::int32_t> targets;
};

// The logits' gradient is written out, since autograd would hold several matrices of their size.
PendingLoss plain_chunk(const Chunk& chunk, const Linear& layer,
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
  PendingLoss loss{.negative_log_likelihood = PendingSum(gold.mul(counts).sum(at::kDouble).neg()),
                   .correct = PendingSum(is_best.logical_and(counts).sum(at::kDouble))};
  if (!objective) return loss;

  // A row's weight * (probabilities - smoothing / vocabulary - (1 - smoothing) at its target).
  const double smoothing = objective->label_smoothing;
  const at::Tensor weights = counts.to(at::kFloat).mul_(objective->scale);
  log_probabilities.exp_().scatter_(1, targets, gold.exp().sub_(1 - smoothing));
  at::Tensor gradient = logits.detach();
  at::addcmul_out(gradient, weights.mul(-smoothing / static_cast<double>(logits.size(1))),
                  log_probabilities, weights);
  logits.backward(gradient);
  chunk.gradient.copy_(hidden.grad());
  return loss;
}

PendingLoss tuned_chunk(const Chunk& chunk, const Linear& layer,
                        const std::optional<Objective>& objective) {
  const LossTotals totals =
      cpu::sliced_loss(chunk.gradient, chunk.hidden, layer, chunk.targets, objective);
  return {.negative_log_likelihood = PendingSum(totals.negative_log_likelihood),
          .correct = PendingSum(static_cast<double>(totals.correct))};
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

PendingLoss output_loss(const at::Tensor& hidden, const Linear& layer,
                        std::span<const std::int32_t> targets,
                        const std::optional<Objective>& objective,
                        std::optional<std::int64_t> chunk_rows) {
  const at::Tensor operand = hidden.to(layer.compute_type()).contiguous();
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
    totals += run_chunk({.hidden = operand.detach().narrow(0, first, rows),
                         .gradient = objective ? gradient.narrow(0, first, rows) : gradient,
                         .targets = targets.subspan(static_cast<std::size_t>(first),
                                                    static_cast<std::size_t>(rows))},
                        layer, objective);
  }
  if (objective && operand.requires_grad()) operand.backward(gradient);
  return totals;
}

}  // namespace onmt::ops
