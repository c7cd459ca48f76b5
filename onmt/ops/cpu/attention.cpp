// The CPU forms of attention, which read the sentences where they lie, without padding.

#include <ATen/ops/empty.h>

#include "onmt/ops/base/record.h"
#include "onmt/ops/cpu/backend.h"
#include "onmt/ops/cpu/kernels/kernels.h"
#include "onmt/ops/cpu/kernels/tensor_view.h"
#include "onmt/ops/reference/backend.h"
#include "onmt/runtime/workspace.h"

namespace onmt::ops::cpu {
namespace {

// A new matrix of the given one's shape and type, with the rows after `last` zeroed.
at::Tensor with_zero_filler(const at::Tensor& like, RowRange last) {
  at::Tensor matrix = at::empty(like.sizes(), like.scalar_type());
  matrix.slice(0, static_cast<std::int64_t>(last.end())).zero_();
  return matrix;
}

Operands split_query(const at::Tensor& query_key_value, const AttentionLayout& layout) {
  const std::int64_t width = layout.query_columns(query_key_value.size(1));
  return {query_key_value.narrow(1, 0, width), query_key_value.slice(1, width)};
}

// `matrices` holds the queries, and then the keys and values side by side.
QueryKeyValue attention_views(const Operands& matrices, const Matrix& relative_positions) {
  const Matrix query = view(matrices[0]);
  Matrix key = view(matrices[1]);
  key.columns /= 2;
  Matrix value = key;
  value.start = key.start.from(key.columns);
  return {.query = query, .key = key, .value = value, .relative_positions = relative_positions};
}

at::Tensor attention_forward(const Operands& inputs, const AttentionLayout& layout,
                             const Dropout& dropout, const Parameter* relative_positions) {
  at::Tensor output = with_zero_filler(inputs[0], layout.groups.back().queries);
  attend(view(output), attention_views(inputs, view_of(relative_positions)), layout, dropout);
  return output;
}

void attention_backward(const Operands& results, const at::Tensor& gradient, const Operands& inputs,
                        const AttentionLayout& layout, const Dropout& dropout,
                        const Parameter* relative_positions) {
  const at::Tensor parts = relative_positions == nullptr
                               ? at::Tensor()
                               : at::empty({kPositionParts, relative_positions->value.numel()});
  attend_backward(attention_views(results, view(parts)), view(gradient),
                  attention_views(inputs, view_of(relative_positions)), layout, dropout);
  if (trains(relative_positions))
    add_column_sums(view(relative_positions->gradient.flatten()), view(parts));
}

at::Tensor attention(const at::Tensor& query, const at::Tensor& key_value,
                     const AttentionLayout& layout, const Dropout& dropout,
                     const Parameter* relative_positions) {
  const Operands inputs{query, key_value};
  return record(attention_forward(inputs, layout, dropout, relative_positions), inputs,
                trains(relative_positions), [=](const at::Tensor& gradient) {
                  Operands gradients{with_zero_filler(inputs[0], layout.groups.back().queries),
                                     with_zero_filler(inputs[1], layout.groups.back().keys)};
                  attention_backward(gradients, gradient, inputs, layout, dropout,
                                     relative_positions);
                  return gradients;
                });
}

at::Tensor self_attention(const at::Tensor& query_key_value, const AttentionLayout& layout,
                          const Dropout& dropout, const Parameter* relative_positions) {
  const Operands inputs = split_query(query_key_value, layout);
  return record(attention_forward(inputs, layout, dropout, relative_positions), {query_key_value},
                trains(relative_positions), [=](const at::Tensor& gradient) -> Operands {
                  const at::Tensor packed =
                      with_zero_filler(query_key_value, layout.groups.back().queries);
                  attention_backward(split_query(packed, layout), gradient, inputs, layout, dropout,
                                     relative_positions);
                  return {packed};
                });
}

at::Tensor rotated(const at::Tensor& input, const Rotation& rotation, float direction) {
  at::Tensor output = new_matrix(input.size(0), input.size(1), input.scalar_type());
  const auto head_width = static_cast<std::size_t>(input.size(1) / rotation.all_heads());
  rotate_rows(view(output), {.input = view(input),
                             .sines = view(rotation.sines),
                             .cosines = view(rotation.cosines),
                             .heads = static_cast<std::size_t>(rotation.rotated_heads()),
                             .head_width = head_width,
                             .direction = direction});
  return output;
}

at::Tensor rotate(const at::Tensor& query_key_value, const Rotation& rotation) {
  static const Backend plain = reference::make_backend();
  if (rotation.interleaves) return plain.rotate(query_key_value, rotation);
  return record(rotated(query_key_value, rotation, 1), {query_key_value},
                /*trains_parameters=*/false, [rotation](const at::Tensor& gradient) -> Operands {
                  return {rotated(gradient, rotation, -1)};
                });
}

void store_in_cache(const at::Tensor& cache, std::span<const std::int32_t> rows,
                    const at::Tensor& key_value) {
  store_rows(view(cache), rows, view(key_value));
}

at::Tensor cached_attention(const at::Tensor& query, const at::Tensor& cache,
                            const CachedLayout& layout, const Parameter* relative_positions) {
  const std::int64_t width = cache.size(1) / 2 * static_cast<std::int64_t>(layout.heads_per_key);
  QueryKeyValue inputs{.query = view(query), .key = view(cache)};
  inputs.query.columns = static_cast<std::size_t>(width);
  inputs.key.columns /= 2;
  inputs.value = inputs.key;
  inputs.value.start = inputs.key.start.from(inputs.key.columns);
  inputs.relative_positions = view_of(relative_positions);
  at::Tensor output = new_matrix(query.size(0), width, query.scalar_type());
  attend_cached(view(output), inputs, layout);
  return output;
}

std::size_t attention_bytes(const AttentionShape& shape) {
  const std::size_t of_thread = attention_scratch_bytes(
      shape.longest, shape.head_width, shape.relative_positions, shape.position_biases);
  const std::size_t of_part =
      ((shape.relative_positions * shape.head_width) + shape.position_biases) * sizeof(float);
  return (shape.threads * of_thread) + (kPositionParts * of_part);
}

}  // namespace

void add_attention_ops(Backend& backend) {
  backend.attention = cpu::attention;
  backend.self_attention = cpu::self_attention;
  backend.rotate = cpu::rotate;
  backend.store_in_cache = cpu::store_in_cache;
  backend.cached_attention = cpu::cached_attention;
  backend.footprint.attention_bytes = attention_bytes;
}

}  // namespace onmt::ops::cpu
