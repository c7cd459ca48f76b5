// The reference forms of recurrent cells, and of an RNN's linear layers and attention.

#include <ATen/ops/stack.h>
#include <ATen/ops/zeros_like.h>

#include <limits>
#include <vector>

#include "onmt/ops/base/record.h"
#include "onmt/ops/base/row_selection.h"
#include "onmt/ops/reference/backend.h"
#include "onmt/runtime/device.h"

namespace onmt::ops::reference {
namespace {

RecurrentState lstm_step(const at::Tensor& from_input, const at::Tensor& from_state,
                         const at::Tensor& cell) {
  const at::Tensor of_state = from_state.to(at::kFloat);
  const auto gates = from_input.to(at::kFloat).add(of_state).chunk(4, 1);
  const at::Tensor next = gates[1].sigmoid().mul(cell).addcmul(gates[0].sigmoid(), gates[2].tanh());
  return {.hidden = gates[3].sigmoid().mul(next.tanh()), .cell = next};
}

RecurrentState gru_step(const at::Tensor& from_input, const at::Tensor& from_state,
                        const at::Tensor& hidden) {
  const auto earlier = from_state.to(at::kFloat).chunk(3, 1);
  const auto own = from_input.to(at::kFloat).chunk(3, 1);
  const at::Tensor reset = own[0].add(earlier[0]).sigmoid();
  const at::Tensor update = own[1].add(earlier[1]).sigmoid();
  // Without the copy, autograd would keep all three gates alive through this view.
  const at::Tensor candidate = own[2].add(reset.mul(earlier[2].clone())).tanh();
  return {.hidden = candidate.addcmul(update, hidden.sub(candidate))};
}

at::Tensor ssru(const at::Tensor& projected, const AttentionLayout& layout) {
  std::vector<RowRange> sentences;
  sentences.reserve(layout.groups.size());
  for (const AttentionGroup& group : layout.groups) sentences.push_back(group.queries);
  const Padding padding(sentences, projected.size(0), projected.device());
  const auto halves = padding.pad(projected.to(at::kFloat)).chunk(2, 2);
  const auto candidates = halves[0].unbind(1);
  const auto gates = halves[1].sigmoid().unbind(1);
  std::vector<at::Tensor> cells;
  at::Tensor cell = at::zeros_like(candidates[0]);
  for (std::size_t step = 0; step < gates.size(); ++step)
    cell = cells.emplace_back(candidates[step].lerp(cell, gates[step]));
  return padding.unpad(at::stack(cells, 1).relu()).to(projected.scalar_type());
}

at::Tensor cached_ssru(const at::Tensor& projected, const at::Tensor& cache,
                       std::span<const std::int32_t> previous_rows,
                       std::span<const std::int32_t> rows) {
  const auto halves = projected.to(at::kFloat).chunk(2, 1);
  const at::Tensor kept = cache.narrow(1, 0, halves[0].size(1));
  const at::Tensor previous = upload(previous_rows, cache.device());
  const at::Tensor earlier = kept.index_select(0, previous.clamp_min(0))
                                 .to(at::kFloat)
                                 .masked_fill_(previous.lt(0).unsqueeze(1), 0);
  const at::Tensor cells = halves[0].lerp(earlier, halves[1].sigmoid());
  kept.index_copy_(0, upload(rows, cache.device()), cells.to(cache.scalar_type()));
  return cells.relu().to(projected.scalar_type());
}

LinearPasses linear_passes(const Linear& layer, WeightUse /*use*/) {
  const at::ScalarType type = layer.compute_type();
  const at::Tensor bias = layer.bias == nullptr ? at::Tensor() : layer.bias->value.to(type);
  const auto forward = [layer, bias](const at::Tensor& input) {
    const at::Tensor weight = layer.weight->compute_weight.t();
    return bias.defined() ? bias.addmm(input, weight) : input.mm(weight);
  };
  const auto input_gradient = [layer](const at::Tensor& gradient, at::ScalarType result_type) {
    return gradient.mm(layer.weight->compute_weight).to(result_type);
  };
  const auto add_gradients = [layer](const at::Tensor& gradient, const at::Tensor& input) {
    if (layer.weight->trains()) layer.weight->gradient.add_(gradient.t().mm(input));
    if (trains(layer.bias))
      layer.bias->gradient.add_(gradient.sum(0, /*keepdim=*/false, at::kFloat));
  };
  return {.cast = [type](const at::Tensor& input) { return input.to(type).contiguous(); },
          .forward = forward,
          .input_gradient = input_gradient,
          .add_gradients = add_gradients};
}

class PaddedSource final : public AttendedSource {
 public:
  PaddedSource(const at::Tensor& keys, const at::Tensor& values,
               std::span<const RowRange> sentences, const Parameter* score_weight) {
    const Padding padding(sentences, keys.size(0), keys.device());
    values_ = padding.pad(values.to(at::kFloat));
    keys_ = keys.is_same(values) ? values_ : padding.pad(keys.to(at::kFloat));
    if (padding.is_token().defined()) is_padding_ = padding.is_token().squeeze(1).logical_not();
    if (score_weight != nullptr) score_weight_ = tracked_value(*score_weight).squeeze(0);
  }

  [[nodiscard]] at::Tensor attend(const at::Tensor& query,
                                  std::span<const std::int32_t> sentences) const override {
    const at::Tensor chosen = sentences.empty() ? at::Tensor() : upload(sentences, query.device());
    return probabilities(query, chosen).bmm(of_rows(values_, query, chosen)).squeeze(1);
  }

  [[nodiscard]] at::Tensor weights(const at::Tensor& query,
                                   std::span<const std::int32_t> sentences) override {
    return probabilities(query, upload(sentences, query.device())).squeeze(1);
  }

 private:
  // `all` has a matrix for each sentence. Returns the one for each row of the query. `chosen` names
  // the rows' sentences; if it is undefined, row i belongs to sentence i.
  static at::Tensor of_rows(const at::Tensor& all, const at::Tensor& query,
                            const at::Tensor& chosen) {
    if (chosen.defined()) return all.index_select(0, chosen);
    return all.size(0) == query.size(0) ? all : all.narrow(0, 0, query.size(0));
  }

  // Returns [rows, 1, longest].
  [[nodiscard]] at::Tensor probabilities(const at::Tensor& query, const at::Tensor& chosen) const {
    const at::Tensor keys = of_rows(keys_, query, chosen);
    const at::Tensor queries = query.unsqueeze(1);
    at::Tensor scores = score_weight_.defined()
                            ? keys.add(queries).tanh_().matmul(score_weight_).unsqueeze(1)
                            : queries.bmm(keys.transpose(1, 2));
    if (is_padding_.defined())
      scores = scores.masked_fill(of_rows(is_padding_, query, chosen),
                                  -std::numeric_limits<float>::infinity());
    return scores.softmax(2);
  }

  at::Tensor keys_;  // [sentences, longest, width], fp32, as are the values.
  at::Tensor values_;
  at::Tensor is_padding_;  // [sentences, 1, longest]; undefined if there is none.
  at::Tensor score_weight_;
};

}  // namespace

std::unique_ptr<AttendedSource> attended_source(const at::Tensor& keys, const at::Tensor& values,
                                                std::span<const RowRange> sentences,
                                                const Parameter* score_weight) {
  return std::make_unique<PaddedSource>(keys, values, sentences, score_weight);
}

void add_recurrent_ops(Backend& backend) {
  backend.lstm_step = reference::lstm_step;
  backend.gru_step = reference::gru_step;
  backend.ssru = reference::ssru;
  backend.cached_ssru = reference::cached_ssru;
  backend.footprint.pads_ssru = true;
  backend.linear_passes = reference::linear_passes;
  backend.attended_source = reference::attended_source;
  backend.footprint.keeps_gates_apart = true;
  backend.footprint.pads_source = true;
}

}  // namespace onmt::ops::reference
