#pragma once

#include "onmt/ops/attention_layout.h"
#include "onmt/ops/cpu/attention_kernels.h"

namespace onmt::ops::cpu {

// For a few queries to each group, whose keys and values are read where they lie.
void attend_cached(const Matrix& output, const QueryKeyValue& inputs, const CachedLayout& layout);

}  // namespace onmt::ops::cpu
