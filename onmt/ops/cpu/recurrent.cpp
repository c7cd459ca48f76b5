// The CPU forms of recurrent cells, and of an RNN's linear layers and attention.

#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "onmt/ops/base/record.h"
#include "onmt/ops/cpu/backend.h"
#include "onmt/ops/cpu/gemm/gemm.h"
#include "onmt/ops/cpu/kernels/kernels.h"
#include "onmt/ops/cpu/kernels/tensor_view.h"
#include "onmt/ops/reference/backend.h"
#include "onmt/runtime/block_pool.h"
#include "onmt/runtime/workspace.h"

namespace onmt::ops::cpu {
namespace {

at::Tensor gates_like(const at::Tensor& state, std::int64_t gates, at::ScalarType type) {
  return at::empty({state.size(0), gates * state.size(1)}, type);
}

RecurrentState lstm_step(const at::Tensor& from_input, const at::Tensor& from_state,
                         const at::Tensor& cell) {
  const at::Tensor gates = gates_like(cell, 4, at::kFloat);
  const at::Tensor both = at::empty({2, cell.size(0), cell.size(1)});
  lstm_forward({.hidden = view(both[0]), .cell = view(both[1])},
               {.from_input = view(from_input), .from_state = view(from_state)},
               {.gates = view(gates), .earlier = view(cell)});
  const auto backward = [gates, cell,
                         type = from_input.scalar_type()](const at::Tensor& gradient) -> Operands {
    // The gates are not needed again, so in fp32 their gradient overwrites them.
    const at::Tensor of_gates = type == at::kFloat ? gates : gates_like(cell, 4, type);
    const at::Tensor of_cell = at::empty(cell.sizes());
    lstm_backward(view(of_gates), view(of_cell),
                  {.hidden = view(gradient[0]), .cell = view(gradient[1])},
                  {.gates = view(gates), .earlier = view(cell)});
    return {of_gates, of_gates, of_cell};
  };
  const auto states =
      record(both, {from_input, from_state, cell}, /*trains_parameters=*/false, backward).unbind();
  return {.hidden = states[0], .cell = states[1]};
}

RecurrentState gru_step(const at::Tensor& from_input, const at::Tensor& from_state,
                        const at::Tensor& hidden) {
  const at::Tensor gates = gates_like(hidden, 4, at::kFloat);
  const at::Tensor next = at::empty(hidden.sizes());
  gru_forward(view(next), {.from_input = view(from_input), .from_state = view(from_state)},
              {.gates = view(gates), .earlier = view(hidden)});
  const auto backward = [gates, hidden,
                         type = from_input.scalar_type()](const at::Tensor& gradient) {
    Operands results{gates_like(hidden, 3, type), gates_like(hidden, 3, type),
                     at::empty(hidden.sizes())};
    gru_backward({.from_input = view(results[0]), .from_state = view(results[1])}, view(results[2]),
                 view(gradient), {.gates = view(gates), .earlier = view(hidden)});
    return results;
  };
  return {.hidden = record(next, {from_input, from_state, hidden}, /*trains_parameters=*/false,
                           backward)};
}

at::Tensor ssru(const at::Tensor& projected, const AttentionLayout& layout) {
  const auto filler = static_cast<std::int64_t>(layout.groups.back().queries.end());
  const at::Tensor cells = at::empty({projected.size(0), projected.size(1) / 2});
  const at::Tensor output = gates_like(cells, 1, projected.scalar_type());
  output.slice(0, filler).zero_();
  ssru_forward(view(output),
               {.projected = view(projected), .cells = view(cells), .sentences = layout.groups});
  return record(output, {projected}, /*trains_parameters=*/false,
                [projected, cells, filler,
                 sentences = layout.groups](const at::Tensor& gradient) -> Operands {
                  const at::Tensor result = gates_like(cells, 2, projected.scalar_type());
                  result.slice(0, filler).zero_();
                  ssru_backward(
                      view(result), view(gradient),
                      {.projected = view(projected), .cells = view(cells), .sentences = sentences});
                  return {result};
                });
}

at::Tensor cached_ssru(const at::Tensor& projected, const at::Tensor& cache,
                       std::span<const std::int32_t> previous_rows,
                       std::span<const std::int32_t> rows) {
  at::Tensor output = new_matrix(projected.size(0), projected.size(1) / 2, projected.scalar_type());
  ssru_step(view(output), view(projected), view(cache), previous_rows, rows);
  return output;
}

// Multiplies by a weight or its transpose, which the first product leaves packed for the others.
class RepeatedProduct {
 public:
  RepeatedProduct(const Linear& layer, bool is_forward)
      : weight_(layer.weight->compute_weight),
        is_forward_(is_forward),
        bias_(is_forward ? view_of(layer.bias) : Matrix{}) {}

  at::Tensor operator()(const at::Tensor& input, at::ScalarType result_type) {
    const at::Tensor result =
        at::empty({input.size(0), weight_.size(is_forward_ ? 0 : 1)}, result_type);
    if (!room_.defined()) {
      const std::size_t bytes =
          kept_panel_bytes(view(input).columns, view(result).columns, weight_.scalar_type());
      room_ = at::empty({static_cast<std::int64_t>(bytes)}, at::kByte);
      panels_.room = room_.data_ptr();
    }
    gemm(view(result), {.stored = view(input)},
         {.stored = view(weight_), .is_transposed = is_forward_, .kept = &panels_},
         {.transform = {.bias = bias_}});
    return result;
  }

 private:
  at::Tensor weight_;
  bool is_forward_;
  Matrix bias_;
  at::Tensor room_;
  KeptPanels panels_;
};

std::size_t kept_weight_bytes(std::size_t outputs, std::size_t inputs, at::ScalarType type) {
  return BlockPool::rounded(
      std::max(kept_panel_bytes(/*depth=*/inputs, /*columns=*/outputs, type),
               kept_panel_bytes(/*depth=*/outputs, /*columns=*/inputs, type)));
}

LinearPasses linear_passes(const Linear& layer, WeightUse use) {
  const auto input_gradient = [layer](const at::Tensor& gradient, at::ScalarType type) {
    return linear_input_gradient(gradient, layer, type);
  };
  const auto add_gradients = [layer](const at::Tensor& gradient, const at::Tensor& input) {
    add_linear_gradients(view(gradient), view(input), layer);
  };
  LinearPasses passes{
      .cast = [layer](const at::Tensor& input) { return to_compute_type(input, layer); },
      .forward = [layer](const at::Tensor& input) { return linear_forward(input, layer); },
      .input_gradient = input_gradient,
      .add_gradients = add_gradients};
  if (use == WeightUse::once || layer.weight->packed) return passes;
  passes.forward =
      [product = RepeatedProduct(layer, /*is_forward=*/true)](const at::Tensor& input) mutable {
        return product(input, input.scalar_type());
      };
  passes.input_gradient = RepeatedProduct(layer, /*is_forward=*/false);
  return passes;
}

// What the backward functions of all steps of a source attention share.
struct SourceRows {
  at::Tensor keys;
  at::Tensor values;
  std::vector<RowRange> sentences;
  const Parameter* score_weight;
  Operands gradients;  // Of the keys and values; fp32, summed over the steps so far.

  [[nodiscard]] SourceQueries views(const at::Tensor& query,
                                    std::span<const RowRange> ranges) const {
    return {.queries = view(query),
            .keys = view(keys),
            .values = view(values),
            .score_weight = view_of(score_weight),
            .ranges = ranges};
  }

  at::Tensor backward(const at::Tensor& gradient, const at::Tensor& query) {
    if (!gradients[0].defined()) gradients = {at::zeros(keys.sizes()), at::zeros(values.sizes())};
    at::Tensor of_query = at::empty(query.sizes());
    const at::Tensor of_weight = score_weight == nullptr ? at::Tensor() : at::empty(query.sizes());
    attend_to_source_backward({.queries = view(of_query),
                               .keys = view(gradients[0]),
                               .values = view(gradients[1]),
                               .score_weight = view(of_weight)},
                              view(gradient), views(query, sentences));
    if (trains(score_weight)) add_column_sums(view(score_weight->gradient), view(of_weight));
    return of_query;
  }
};

class UnpaddedSource final : public AttendedSource {
 public:
  UnpaddedSource(const at::Tensor& keys, const at::Tensor& values,
                 std::span<const RowRange> sentences, const Parameter* score_weight)
      : source_(std::make_shared<SourceRows>(
            SourceRows{.keys = keys.detach(),
                       .values = values.detach(),
                       .sentences = {sentences.begin(), sentences.end()},
                       .score_weight = score_weight})),
        anchor_(record(at::empty({0}), {keys, values}, trains(score_weight),
                       [source = source_](const at::Tensor& /*nothing*/) {
                         return std::exchange(source->gradients, {});
                       })) {}

  [[nodiscard]] at::Tensor attend(const at::Tensor& query,
                                  std::span<const std::int32_t> sentences) const override {
    std::vector<RowRange> chosen;
    for (const std::int32_t sentence : sentences)
      chosen.push_back(source_->sentences[static_cast<std::size_t>(sentence)]);
    const at::Tensor context = at::empty(query.sizes());
    attend_to_source(view(context),
                     source_->views(query, chosen.empty() ? source_->sentences : chosen));
    return record(context, {query, anchor_}, /*trains_parameters=*/false,
                  [source = source_, query](const at::Tensor& gradient) -> Operands {
                    return {source->backward(gradient, query)};
                  });
  }

  // The kernel does not return its probabilities, so the reference computes them from the keys.
  [[nodiscard]] at::Tensor weights(const at::Tensor& query,
                                   std::span<const std::int32_t> sentences) override {
    if (!padded_) {
      padded_ = reference::attended_source(source_->keys, source_->keys, source_->sentences,
                                           source_->score_weight);
    }
    return padded_->weights(query, sentences);
  }

 private:
  std::shared_ptr<SourceRows> source_;
  // An input of every step. Its backward function therefore runs after all of theirs, and passes on
  // the sums of their gradients.
  at::Tensor anchor_;
  std::unique_ptr<AttendedSource> padded_;
};

std::unique_ptr<AttendedSource> attended_source(const at::Tensor& keys, const at::Tensor& values,
                                                std::span<const RowRange> sentences,
                                                const Parameter* score_weight) {
  return std::make_unique<UnpaddedSource>(keys, values, sentences, score_weight);
}

}  // namespace

void add_recurrent_ops(Backend& backend) {
  backend.lstm_step = cpu::lstm_step;
  backend.gru_step = cpu::gru_step;
  backend.ssru = cpu::ssru;
  backend.cached_ssru = cpu::cached_ssru;
  backend.linear_passes = cpu::linear_passes;
  backend.attended_source = cpu::attended_source;
  backend.footprint.kept_weight_bytes = kept_weight_bytes;
}

}  // namespace onmt::ops::cpu
