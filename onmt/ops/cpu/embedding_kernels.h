#pragma once

#include <cstdint>
#include <span>

#include "onmt/ops/cpu/matrix.h"
#include "onmt/ops/dropout.h"

namespace onmt::ops::cpu {

struct Lookup {
  std::span<const std::int32_t> ids;  // One per row.
  float scale = 1;
  Dropout dropout;
};

// output[r] = dropout(scale * table[ids[r]] + position_table[positions[r]]). The position table is
// optional.
void embed_rows(const Matrix& output, const Matrix& table, const Lookup& lookup,
                const Matrix& position_table, std::span<const std::int32_t> positions);

// Adds each row's gradient to its id's, in the same order on any number of threads.
void add_embedding_gradients(const Matrix& table_gradient, const Matrix& output_gradient,
                             const Lookup& lookup);

}  // namespace onmt::ops::cpu
