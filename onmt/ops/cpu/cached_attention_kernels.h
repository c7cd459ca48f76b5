#pragma once

#include <span>

#include "onmt/ops/attention_layout.h"
#include "onmt/ops/cpu/attention_kernels.h"

namespace onmt::ops::cpu {

// As ops::store_in_cache.
void store_rows(const Matrix& cache, std::span<const std::int32_t> rows, const Matrix& input);

// For a few queries to each group, whose keys and values are read where they lie.
void attend_cached(const Matrix& output, const QueryKeyValue& inputs, const CachedLayout& layout);

}  // namespace onmt::ops::cpu
