#pragma once

#include <ATen/core/Tensor.h>

#include "onmt/ops/attention_layout.h"
#include "onmt/ops/dropout.h"
#include "onmt/ops/padding.h"
#include "onmt/ops/parameter.h"

// The plain forms of attention.h: LibTorch's fused attention, on a padded batch.
namespace onmt::ops {

// On a GPU the fused kernels take only heads of such widths, so others are filled up with zeros.
inline constexpr std::int64_t kFusedHeadMultiple = 8;

at::Tensor plain_attention(const at::Tensor& query, const at::Tensor& key_value,
                           const AttentionLayout& layout, const Dropout& dropout,
                           const Parameter* relative_positions);

at::Tensor plain_self_attention(const at::Tensor& query_key_value, const AttentionLayout& layout,
                                const Dropout& dropout, const Parameter* relative_positions);

struct PaddedLayout {
  Padding queries;
  Padding keys;
};

// Made at the first call, and kept in the layout.
const PaddedLayout& padded(const AttentionLayout& layout, const at::Tensor& queries,
                           const at::Tensor& keys);

}  // namespace onmt::ops
