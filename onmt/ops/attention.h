#pragma once

#include <ATen/core/Tensor.h>

#include "onmt/ops/attention_layout.h"
#include "onmt/ops/dropout.h"

// Scaled dot-product attention, with dropout on the probabilities, keyed by the query's row. Heads
// are contiguous slices of the width. The result is [queries, width], in the inputs' type.
namespace onmt::ops {

// query: [queries, width]. key_value: [keys, 2 * width], keys and values side by side.
at::Tensor attention(const at::Tensor& query, const at::Tensor& key_value,
                     const AttentionLayout& layout, const Dropout& dropout);

// query_key_value: [rows, 3 * width]. Its gradient comes back as one matrix.
at::Tensor self_attention(const at::Tensor& query_key_value, const AttentionLayout& layout,
                          const Dropout& dropout);

}  // namespace onmt::ops
