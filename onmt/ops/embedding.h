#pragma once

#include <cstdint>
#include <vector>

#include "onmt/ops/dropout.h"
#include "onmt/ops/parameter.h"

namespace onmt::ops {

struct EmbeddingTables {
  const Parameter* tokens = nullptr;  // [vocabulary, width]
  float token_scale = 1;
  at::Tensor positions;  // [positions, width], fp32; optional.
};

// dropout(token_scale * tokens[ids] + tables.positions[positions]): [rows, width], fp32.
at::Tensor embed(const std::vector<std::int32_t>& ids, const std::vector<std::int32_t>& positions,
                 const EmbeddingTables& tables, const Dropout& dropout);

}  // namespace onmt::ops
