#pragma once

#include <ATen/core/Tensor.h>

#include <span>

#include "onmt/ops/attention_layout.h"
#include "onmt/ops/parameter.h"

// Attention in decoding, as in attention.h but without gradients. Keys and values lie side by side
// in any rows of a `cache`, [capacity, 2 * width], so hypotheses share them and nothing moves when
// a beam is reordered. In the tuned form, a bf16 cache may serve fp32 queries.
namespace onmt::ops {

// cache[rows[i]] = the last 2 * width columns of key_value[i].
void store_in_cache(const at::Tensor& cache, std::span<const std::int32_t> rows,
                    const at::Tensor& key_value);

// The queries are the first `width` columns of `query`. With `distances`, a group has one query,
// which is at its last key.
at::Tensor cached_attention(const at::Tensor& query, const at::Tensor& cache,
                            const CachedLayout& layout, const Parameter* relative_positions = nullptr);

// The mean probabilities of the first `heads` heads: [queries, most keys of a group], fp32, with
// zeros after a group's keys. It has only a plain form.
at::Tensor cached_attention_weights(const at::Tensor& query, const at::Tensor& cache,
                                    const CachedLayout& layout, std::int64_t heads);

}  // namespace onmt::ops
