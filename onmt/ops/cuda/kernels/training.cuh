#pragma once

#include "onmt/ops/cuda/kernels/common.cuh"

// The loss and the optimizer's update.
namespace onmt::ops::cuda {

template <>
struct Shared<CrossEntropy> : WarpResults<CrossEntropy::kThreads> {};

ONMT_DEVICE void run(const CrossEntropy& kernel, Shared<CrossEntropy>& shared) {
  constexpr int kStep = 4 * CrossEntropy::kThreads;
  const int row = block_index();
  const int vocabulary = kernel.logits.columns;
  const int target = read<std::int32_t>(kernel.targets + row);
  if (target == kNoTarget) {
    if (!kernel.differentiates) return;
    for (int column = 4 * thread_index(); column < vocabulary; column += kStep)
      store_quad(kernel.logits, row, column, {});
    return;
  }
  // The barriers in the joins keep it from being overwritten before it is read.
  const float gold = load_score(kernel.logits, kernel.bias, row, target);
  Denominator softmax = Denominator::empty();
  Candidate best = Candidate::none();
  for (int column = 4 * thread_index(); column < vocabulary; column += kStep) {
    const Quad logits = load_scores(kernel.logits, kernel.bias, row, column);
    softmax.add(logits);
    if (softmax.largest <= best.score) continue;
    ONMT_EACH_OF_FOUR(i) best = Candidate::Better{}(best, {logits[i], column + i});
  }
  softmax = join_block(softmax, Denominator::Join{}, shared);
  best = join_block(best, Candidate::Better{}, shared);
  if (thread_index() == 0) {
    atomic_add(kernel.totals, static_cast<double>(-softmax.log_probability(gold)));
    if (best.token == target) atomic_add(kernel.totals + 1, 1.0);
  }
  if (!kernel.differentiates) return;

  // The gradient is softmax - smoothing / vocabulary, less 1 - smoothing at the target.
  const float spread = kernel.label_smoothing / static_cast<float>(vocabulary);
  const float to_probability = 1 / softmax.total;
  for (int column = 4 * thread_index(); column < vocabulary; column += kStep) {
    Quad values = load_scores(kernel.logits, kernel.bias, row, column);
    ONMT_EACH_OF_FOUR(i) {
      const float wanted = spread + (column + i == target ? 1 - kernel.label_smoothing : 0);
      values[i] =
          kernel.scale * ((quick_exp(values[i] - softmax.largest) * to_probability) - wanted);
    }
    store_quad(kernel.logits, row, column, values);
  }
}

ONMT_DEVICE void run(const Adam& kernel, Shared<Adam>& /*shared*/) {
  std::size_t index = 0;
  while (kernel.tensors[index].end_block <= block_index()) ++index;
  const Adam::Tensor& tensor = kernel.tensors[index];
  const int first_block = index == 0 ? 0 : kernel.tensors[index - 1].end_block;
  const std::int64_t left =
      tensor.elements - (std::int64_t{block_index() - first_block} * Adam::kBlockElements);
  const int count = left < Adam::kBlockElements ? static_cast<int>(left) : Adam::kBlockElements;
  // Each block's elements are one row.
  const int row = block_index() - first_block;
  const auto rows_of = [&](void* data, Type type = Type::fp32) {
    return Matrix{data, Adam::kBlockElements, row + 1, count, type};
  };

  const AdamFactors& factors = kernel.factors;
  for (int column = 4 * thread_index(); column < count; column += 4 * Adam::kThreads) {
    Quad value = load_quad(rows_of(tensor.value), row, column);
    Quad mean = load_quad(rows_of(tensor.mean), row, column);
    Quad square = load_quad(rows_of(tensor.mean_square), row, column);
    const Quad unscaled = load_quad(rows_of(tensor.gradient), row, column);
    ONMT_EACH_OF_FOUR(i) {
      const float gradient = (unscaled[i] * factors.gradient_scale) + (factors.penalty * value[i]);
      mean[i] += factors.mean_rate * (gradient - mean[i]);
      square[i] += factors.square_rate * ((gradient * gradient) - square[i]);
      const float root = (sqrtf(square[i]) * factors.root_correction) + factors.epsilon;
      value[i] = (factors.kept * value[i]) - (factors.step_size * mean[i] / root);
    }
    store_quad(rows_of(tensor.value), row, column, value);
    store_quad(rows_of(tensor.mean), row, column, mean);
    store_quad(rows_of(tensor.mean_square), row, column, square);
    store_quad(rows_of(tensor.gradient), row, column, {});
    if (tensor.compute_weight != nullptr)
      store_quad(rows_of(tensor.compute_weight, tensor.compute_type), row, column, value);
  }
}

}  // namespace onmt::ops::cuda
