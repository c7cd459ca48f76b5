#pragma once

#include <ATen/core/Tensor.h>

#include "onmt/ops/attention_layout.h"
#include "onmt/ops/dropout.h"
#include "onmt/ops/parameter.h"

// Scaled dot-product attention, with dropout on the probabilities, keyed by the query's row. Heads
// are contiguous slices of the width. The result is [queries, width], in the inputs' type.
//
// `distances`, [2k + 1, head width], gives relative positions: its row k + clamp(j - i, -k, k) is
// added to key j and value j for the query at position i. A group's last query is at its last key.
namespace onmt::ops {

// query: [queries, width]. key_value: [keys, 2 * width], keys and values side by side.
at::Tensor attention(const at::Tensor& query, const at::Tensor& key_value,
                     const AttentionLayout& layout, const Dropout& dropout,
                     const Parameter* relative_positions = nullptr);

// query_key_value: [rows, 3 * width]. Its gradient comes back as one matrix.
at::Tensor self_attention(const at::Tensor& query_key_value, const AttentionLayout& layout,
                          const Dropout& dropout, const Parameter* relative_positions = nullptr);

}  // namespace onmt::ops
