#include "onmt/ops/attention.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>

#include <cmath>
#include <limits>

#include "onmt/ops/cpu/attention_kernels.h"
#include "onmt/ops/plain.h"
#include "onmt/ops/record.h"

namespace onmt::ops {
namespace {

at::Tensor rows_of(const at::Tensor& matrix, RowRange range) {
  return matrix.narrow(0, static_cast<std::int64_t>(range.begin),
                       static_cast<std::int64_t>(range.count));
}

// [heads, queries, keys].
at::Tensor probability_mask(const AttentionGroup& group, std::size_t heads,
                            const Dropout& dropout) {
  at::Tensor mask =
      at::empty({static_cast<std::int64_t>(heads), static_cast<std::int64_t>(group.queries.count),
                 static_cast<std::int64_t>(group.keys.count)});
  auto* factor = mask.data_ptr<float>();
  for (std::uint32_t head = 0; head < heads; ++head) {
    for (std::size_t row = group.queries.begin; row < group.queries.end(); ++row) {
      for (std::uint32_t key = 0; key < group.keys.count; ++key) {
        *factor++ = dropout.factor(dropout.row_seed(row, head), key);
      }
    }
  }
  return mask;
}

at::Tensor plain_attention(const at::Tensor& query, const at::Tensor& key_value,
                           const AttentionLayout& layout, const Dropout& dropout) {
  const std::int64_t width = query.size(1);
  const auto heads = static_cast<std::int64_t>(layout.heads);
  const std::int64_t head_width = width / heads;
  const auto by_head = [&](const at::Tensor& rows) {  // [heads, rows, head_width]
    return rows.to(at::kFloat).reshape({-1, heads, head_width}).transpose(0, 1);
  };
  std::vector<at::Tensor> outputs;
  for (const AttentionGroup& group : layout.groups) {
    const auto keys_and_values = rows_of(key_value, group.keys).chunk(2, 1);
    at::Tensor scores = by_head(rows_of(query, group.queries))
                            .bmm(by_head(keys_and_values[0]).transpose(1, 2))
                            .div(std::sqrt(static_cast<double>(head_width)));
    if (layout.is_causal) {
      const at::Tensor is_future =
          at::ones(scores.sizes(), scores.options().dtype(at::kBool)).triu(1);
      scores = scores.masked_fill(is_future, -std::numeric_limits<float>::infinity());
    }
    at::Tensor probabilities = scores.softmax(2);
    if (dropout.is_active()) {
      probabilities =
          probabilities.mul(probability_mask(group, layout.heads, dropout).to(query.device()));
    }
    outputs.push_back(
        probabilities.bmm(by_head(keys_and_values[1])).transpose(0, 1).reshape({-1, width}));
  }
  const std::int64_t filler =
      query.size(0) - static_cast<std::int64_t>(layout.groups.back().queries.end());
  outputs.push_back(at::zeros({filler, width}, outputs[0].options()));
  return at::cat(outputs).to(query.scalar_type());
}

// A new matrix of the given one's shape and type, with the rows after `last` zeroed.
at::Tensor with_zero_filler(const at::Tensor& like, RowRange last) {
  at::Tensor matrix = at::empty(like.sizes(), like.scalar_type());
  matrix.slice(0, static_cast<std::int64_t>(last.end())).zero_();
  return matrix;
}

Operands split_query(const at::Tensor& query_key_value) {
  const std::int64_t width = query_key_value.size(1) / 3;
  return {query_key_value.narrow(1, 0, width), query_key_value.narrow(1, width, 2 * width)};
}

// Of a query and its keys and values.
cpu::QueryKeyValue kernel_view(const Operands& matrices) {
  const cpu::Matrix query = cpu::view(matrices[0]);
  cpu::Matrix key = cpu::view(matrices[1]);
  key.columns = query.columns;
  cpu::Matrix value = key;
  value.start = key.start.from(key.columns);
  return {.query = query, .key = key, .value = value};
}

at::Tensor tuned_forward(const Operands& inputs, const AttentionLayout& layout,
                         const Dropout& dropout) {
  at::Tensor output = with_zero_filler(inputs[0], layout.groups.back().queries);
  cpu::attend(cpu::view(output), kernel_view(inputs), layout, dropout);
  return output;
}

}  // namespace

at::Tensor attention(const at::Tensor& query, const at::Tensor& key_value,
                     const AttentionLayout& layout, const Dropout& dropout) {
  if (uses_plain_form(query)) return plain_attention(query, key_value, layout, dropout);
  const Operands inputs{query, key_value};
  return record(tuned_forward(inputs, layout, dropout), inputs, /*trains_parameters=*/false,
                [=](const at::Tensor& gradient) {
                  Operands gradients{with_zero_filler(inputs[0], layout.groups.back().queries),
                                     with_zero_filler(inputs[1], layout.groups.back().keys)};
                  cpu::attend_backward(kernel_view(gradients), cpu::view(gradient),
                                       kernel_view(inputs), layout, dropout);
                  return gradients;
                });
}

at::Tensor self_attention(const at::Tensor& query_key_value, const AttentionLayout& layout,
                          const Dropout& dropout) {
  const Operands inputs = split_query(query_key_value);
  if (uses_plain_form(query_key_value))
    return plain_attention(inputs[0], inputs[1], layout, dropout);
  return record(tuned_forward(inputs, layout, dropout), {query_key_value},
                /*trains_parameters=*/false, [=](const at::Tensor& gradient) -> Operands {
                  const at::Tensor packed =
                      with_zero_filler(query_key_value, layout.groups.back().queries);
                  cpu::attend_backward(kernel_view(split_query(packed)), cpu::view(gradient),
                                       kernel_view(inputs), layout, dropout);
                  return {packed};
                });
}

}  // namespace onmt::ops
