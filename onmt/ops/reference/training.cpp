// The reference forms of the loss, the gradient's norm and the optimizers' updates.

#include <ATen/ops/_foreach_add.h>
#include <ATen/ops/_foreach_copy.h>
#include <ATen/ops/_foreach_mul.h>
#include <ATen/ops/_foreach_zero.h>
#include <ATen/ops/_fused_adam.h>
#include <ATen/ops/addcmul.h>
#include <ATen/ops/baddbmm.h>
#include <ATen/ops/bmm.h>
#include <ATen/ops/full.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <c10/core/GradMode.h>

#include <utility>
#include <vector>

#include "onmt/ops/reference/backend.h"
#include "onmt/runtime/device.h"

namespace onmt::ops::reference {
namespace {

// The logits' gradient is computed by hand, since autograd would hold several matrices of their
// size.
PendingLoss chunk_loss(const LossChunk& chunk, const Linear& layer,
                       const std::optional<Objective>& objective) {
  const c10::AutoGradMode gradients(objective.has_value());
  const at::Tensor hidden = chunk.hidden.detach().requires_grad_(objective.has_value());
  const at::Tensor logits = reference::linear(hidden, layer);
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

// The logits in the compute type, widened to fp32, and as log-probabilities.
std::size_t loss_chunk_bytes(const LossShape& chunk, at::ScalarType compute_type, bool /*trains*/) {
  const std::size_t element = c10::elementSize(compute_type);
  const std::size_t widened = element == sizeof(float) ? 0 : sizeof(float);
  return chunk.rows * chunk.vocabulary * (element + widened + sizeof(float));
}

// With d = log p - log q, the gradient of KL(p, q) + KL(q, p) for the first twin's logits is
// p (d - KL(p, q)) + p - q, and likewise for the second's.
PendingLoss twin_logit_gradient(const at::Tensor& logits, std::span<const std::int32_t> targets,
                                const TwinObjective& objective) {
  const at::Tensor twins = logits.unflatten(0, {2, -1});  // [2, tokens, vocabulary]
  const at::Tensor marked = upload(targets, logits.device()).view({1, -1, 1}).expand({2, -1, 1});
  const at::Tensor counts = marked.ne(kNoTarget);
  const at::Tensor ids = marked.clamp_min(0);
  const at::Tensor log_probabilities = twins.log_softmax(2, at::kFloat);
  const at::Tensor gold = log_probabilities.gather(2, ids);
  const at::Tensor is_best = log_probabilities.argmax(2, /*keepdim=*/true).eq(ids);
  PendingLoss loss{.negative_log_likelihood = PendingSum(gold.mul(counts).sum(at::kDouble).div(-2)),
                   .correct = PendingSum(is_best.logical_and(counts).sum(at::kDouble).div(2))};

  const at::Tensor gradient = log_probabilities.flip(0).neg_().add_(log_probabilities);
  const at::Tensor& probabilities = log_probabilities.exp_();
  gradient.mul_(probabilities);
  gradient.addcmul_(probabilities, gradient.sum(2, /*keepdim=*/true).neg_().add_(1));
  for (const std::int64_t twin : {0, 1}) gradient[twin].sub_(probabilities[1 - twin]);
  const double smoothing = objective.label_smoothing;
  probabilities.scatter_(2, ids, gold.exp().sub_(1 - smoothing));
  gradient.mul_(objective.consistency / 2)
      .add_(probabilities)
      .sub_(smoothing / static_cast<double>(logits.size(1)));
  twins.copy_(gradient.mul_(counts.to(at::kFloat).mul_(objective.scale / 2)));
  return loss;
}

// The parameters' tensors as lists, for the operators that take all at once and so launch few
// kernels.
struct TensorLists {
  std::vector<at::Tensor> values, gradients, means, mean_squares;
  // These two hold only the parameters whose compute weight is a copy of their value.
  std::vector<at::Tensor> compute_weights, their_values;

  explicit TensorLists(std::span<const Trained> all) {
    for (const auto& [parameter, mean, mean_square] : all) {
      values.push_back(parameter->value);
      gradients.push_back(parameter->gradient);
      means.push_back(mean);
      mean_squares.push_back(mean_square);
      if (parameter->compute_weight.is_same(parameter->value)) continue;
      compute_weights.push_back(parameter->compute_weight);
      their_values.push_back(parameter->value);
    }
  }

  void finish_update() const {
    if (!compute_weights.empty()) at::_foreach_copy_(compute_weights, their_values);
    at::_foreach_zero_(gradients);
  }
};

void adam_update(std::span<const Trained> all, const AdamStep& step) {
  const TensorLists lists(all);
  const auto on_device = [&](double value) {
    return at::full({}, value, lists.values[0].options());
  };
  const std::vector numbers(all.size(), on_device(static_cast<double>(step.number)));
  if (step.decouples_decay && step.weight_decay > 0)
    at::_foreach_mul_(lists.values, 1 - (step.rate * step.weight_decay));
  at::_fused_adam_(lists.values, lists.gradients, lists.means, lists.mean_squares,
                   /*max_exp_avg_sqs=*/{}, numbers, step.rate, step.beta1, step.beta2,
                   step.decouples_decay ? 0 : step.weight_decay, step.epsilon, /*amsgrad=*/false,
                   /*maximize=*/false,
                   /*grad_scale=*/on_device(1 / step.gradient_scale));
  lists.finish_update();
}

void sgd_update(std::span<const Trained> all, double rate, double kept) {
  const TensorLists lists(all);
  if (kept != 1) at::_foreach_mul_(lists.values, kept);
  at::_foreach_add_(lists.values, lists.gradients, -rate);
  lists.finish_update();
}

at::Tensor orthogonalize(const MatrixBatch& batch) {
  auto [current, next, gram, factor] = batch;
  const bool is_tall = current.size(1) > current.size(2);
  for (int step = 0; step < NewtonSchulz::kSteps; ++step) {
    const at::Tensor wide = is_tall ? current.mT() : current;
    at::bmm_out(gram, wide, wide.mT());
    at::baddbmm_out(factor, gram, gram, gram, NewtonSchulz::kB, NewtonSchulz::kC);
    at::baddbmm_out(next, current, is_tall ? current : factor, is_tall ? factor : current,
                    NewtonSchulz::kA);
    std::swap(current, next);
  }
  return current;
}

PendingSum sum_of_squares(const at::Tensor& values) {
  // LibTorch's norm on the CPU loses digits over a long vector.
  const std::int64_t part_size = values.is_cpu() ? 1 << 16 : values.numel();
  PendingSum sum;
  for (const at::Tensor& part : values.view({-1}).split(part_size))
    sum += PendingSum(at::linalg_vector_norm(part).to(at::kDouble).square());
  return sum;
}

}  // namespace

void add_training_ops(Backend& backend) {
  backend.chunk_loss = reference::chunk_loss;
  backend.sum_of_squares = reference::sum_of_squares;
  backend.adam_update = reference::adam_update;
  backend.sgd_update = reference::sgd_update;
  backend.twin_logit_gradient = reference::twin_logit_gradient;
  backend.orthogonalize = reference::orthogonalize;
  backend.footprint.twin_logit_copies = 2;
  // Each chunk reads the whole layer, and a GPU wants few, large kernels.
  backend.footprint.loss_chunk_rows = 2048;
  backend.footprint.loss_chunk_bytes = loss_chunk_bytes;
  backend.footprint.loss_vectors = 24;
}

}  // namespace onmt::ops::reference
