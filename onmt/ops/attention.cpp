#include "onmt/ops/attention.h"

#include <ATen/ops/empty.h>

#include "onmt/ops/cpu/attention_kernels.h"
#include "onmt/ops/cpu/row_kernels.h"
#include "onmt/ops/plain.h"
#include "onmt/ops/plain_attention.h"
#include "onmt/ops/record.h"

namespace onmt::ops {
namespace {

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

cpu::QueryKeyValue kernel_view(const Operands& matrices, const Parameter* relative_positions) {
  cpu::QueryKeyValue inputs = kernel_view(matrices);
  if (relative_positions != nullptr) inputs.relative_positions = cpu::view(relative_positions->value);
  return inputs;
}

at::Tensor tuned_forward(const Operands& inputs, const AttentionLayout& layout,
                         const Dropout& dropout, const Parameter* relative_positions) {
  at::Tensor output = with_zero_filler(inputs[0], layout.groups.back().queries);
  cpu::attend(cpu::view(output), kernel_view(inputs, relative_positions), layout, dropout);
  return output;
}

void tuned_backward(const Operands& results, const at::Tensor& gradient, const Operands& inputs,
                    const AttentionLayout& layout, const Dropout& dropout,
                    const Parameter* relative_positions) {
  const at::Tensor parts = relative_positions == nullptr
                               ? at::Tensor()
                               : at::empty({cpu::kDistanceParts, relative_positions->value.numel()});
  cpu::QueryKeyValue gradients = kernel_view(results);
  gradients.relative_positions = cpu::view(parts);
  cpu::attend_backward(gradients, cpu::view(gradient), kernel_view(inputs, relative_positions), layout,
                       dropout);
  if (trains(relative_positions))
    cpu::add_column_sums(cpu::view(relative_positions->gradient.flatten()), cpu::view(parts));
}

}  // namespace

at::Tensor attention(const at::Tensor& query, const at::Tensor& key_value,
                     const AttentionLayout& layout, const Dropout& dropout,
                     const Parameter* relative_positions) {
  if (uses_plain_form(query)) return plain_attention(query, key_value, layout, dropout, relative_positions);
  const Operands inputs{query, key_value};
  return record(tuned_forward(inputs, layout, dropout, relative_positions), inputs, trains(relative_positions),
                [=](const at::Tensor& gradient) {
                  Operands gradients{with_zero_filler(inputs[0], layout.groups.back().queries),
                                     with_zero_filler(inputs[1], layout.groups.back().keys)};
                  tuned_backward(gradients, gradient, inputs, layout, dropout, relative_positions);
                  return gradients;
                });
}

at::Tensor self_attention(const at::Tensor& query_key_value, const AttentionLayout& layout,
                          const Dropout& dropout, const Parameter* relative_positions) {
  if (uses_plain_form(query_key_value))
    return plain_self_attention(query_key_value, layout, dropout, relative_positions);
  const Operands inputs = split_query(query_key_value);
  return record(tuned_forward(inputs, layout, dropout, relative_positions), {query_key_value},
                trains(relative_positions), [=](const at::Tensor& gradient) -> Operands {
                  const at::Tensor packed =
                      with_zero_filler(query_key_value, layout.groups.back().queries);
                  tuned_backward(split_query(packed), gradient, inputs, layout, dropout, relative_positions);
                  return {packed};
                });
}

}  // namespace onmt::ops
