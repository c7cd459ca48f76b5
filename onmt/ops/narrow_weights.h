#pragma once

#include <vector>

#include "onmt/ops/base/backend.h"

// The ops on frozen weights that are held in 16 bits or int8, for any back end. Each widens what it
// needs of a weight for as long as it runs, and again in the backward pass. ops.h calls them.
namespace onmt::ops {

// A frozen parameter with those rows of a narrow one, in its compute type.
Parameter widened(const Parameter& weight, std::int64_t first_row, std::int64_t rows);

at::Tensor embed_narrow(const std::vector<std::int32_t>& ids,
                        const std::vector<std::int32_t>& positions, EmbeddingTables tables,
                        const Dropout& dropout);

// Without gradients, it widens about this many weights at a time.
inline constexpr std::int64_t kWidenedSlice = 1 << 20;
at::Tensor linear_narrow(const at::Tensor& input, const Linear& layer);

}  // namespace onmt::ops
