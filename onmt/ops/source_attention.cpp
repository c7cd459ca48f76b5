#include "onmt/ops/source_attention.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>

#include <limits>
#include <utility>

#include "onmt/runtime/upload.h"
#include "onmt/ops/cpu/row_kernels.h"
#include "onmt/ops/cpu/source_attention_kernels.h"
#include "onmt/ops/padding.h"
#include "onmt/ops/plain.h"
#include "onmt/ops/record.h"

namespace onmt::ops {
namespace {

// Of a matrix for each sentence, that for each row of the query.
at::Tensor of_rows(const at::Tensor& all, const at::Tensor& query, const at::Tensor& chosen) {
  if (chosen.defined()) return all.index_select(0, chosen);
  return all.size(0) == query.size(0) ? all : all.narrow(0, 0, query.size(0));
}

}  // namespace

struct SourceAttention::Tuned {
  at::Tensor keys;
  at::Tensor values;
  std::vector<RowRange> sentences;
  const Parameter* score_weight;
  Operands gradients;  // Of the keys and values; fp32, summed over the steps so far.

  [[nodiscard]] cpu::SourceQueries view(const at::Tensor& query,
                                        std::span<const RowRange> ranges) const {
    return {
        .queries = cpu::view(query),
        .keys = cpu::view(keys),
        .values = cpu::view(values),
        .score_weight = score_weight == nullptr ? cpu::Matrix{} : cpu::view(score_weight->value),
        .ranges = ranges};
  }

  at::Tensor backward(const at::Tensor& gradient, const at::Tensor& query) {
    if (!gradients[0].defined()) gradients = {at::zeros(keys.sizes()), at::zeros(values.sizes())};
    at::Tensor of_query = at::empty(query.sizes());
    const at::Tensor of_weight = score_weight == nullptr ? at::Tensor() : at::empty(query.sizes());
    cpu::attend_to_source_backward({.queries = cpu::view(of_query),
                                    .keys = cpu::view(gradients[0]),
                                    .values = cpu::view(gradients[1]),
                                    .score_weight = cpu::view(of_weight)},
                                   cpu::view(gradient), view(query, sentences));
    if (trains(score_weight))
      cpu::add_column_sums(cpu::view(score_weight->gradient), cpu::view(of_weight));
    return of_query;
  }
};

SourceAttention::SourceAttention(const at::Tensor& keys, const at::Tensor& values,
                                 std::vector<RowRange> sentences, const Parameter* score_weight) {
  if (uses_plain_form(keys)) {
    pad(keys, values, sentences, score_weight);
    return;
  }
  tuned_ = std::make_shared<Tuned>(keys.detach(), values.detach(), std::move(sentences),
                                   score_weight, Operands{});
  anchor_ = record(at::empty({0}), {keys, values}, trains(score_weight),
                   [tuned = tuned_](const at::Tensor& /*nothing*/) {
                     return std::exchange(tuned->gradients, {});
                   });
}

void SourceAttention::pad(const at::Tensor& keys, const at::Tensor& values,
                          std::span<const RowRange> sentences, const Parameter* score_weight) {
  const Padding padding(sentences, keys.size(0), keys.device());
  values_ = padding.pad(values.to(at::kFloat));
  keys_ = keys.is_same(values) ? values_ : padding.pad(keys.to(at::kFloat));
  if (padding.is_token().defined()) is_padding_ = padding.is_token().squeeze(1).logical_not();
  if (score_weight != nullptr) score_weight_ = tracked_value(*score_weight).squeeze(0);
}

at::Tensor SourceAttention::plain_weights(const at::Tensor& query, const at::Tensor& chosen) const {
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

at::Tensor SourceAttention::weights(const at::Tensor& query,
                                    std::span<const std::int32_t> sentences) {
  if (!keys_.defined()) pad(tuned_->keys, tuned_->keys, tuned_->sentences, tuned_->score_weight);
  return plain_weights(query, upload(sentences, query.device())).squeeze(1);
}

at::Tensor SourceAttention::operator()(const at::Tensor& query,
                                       std::span<const std::int32_t> sentences) const {
  if (!tuned_) {
    const at::Tensor rows = sentences.empty() ? at::Tensor() : upload(sentences, query.device());
    return plain_weights(query, rows).bmm(of_rows(values_, query, rows)).squeeze(1);
  }
  std::vector<RowRange> chosen;
  for (const std::int32_t sentence : sentences)
    chosen.push_back(tuned_->sentences[static_cast<std::size_t>(sentence)]);
  const at::Tensor context = at::empty(query.sizes());
  cpu::attend_to_source(cpu::view(context),
                        tuned_->view(query, chosen.empty() ? tuned_->sentences : chosen));
  return record(context, {query, anchor_}, /*trains_parameters=*/false,
                [tuned = tuned_, query](const at::Tensor& gradient) -> Operands {
                  return {tuned->backward(gradient, query)};
                });
}

}  // namespace onmt::ops
