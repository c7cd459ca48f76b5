#pragma once

#include "onmt/ops/base/types.h"
#include "onmt/ops/cpu/kernels/matrix.h"

// Attention for many short sequences. Each head of each group is one task, worked in fp32 through
// blocks of queries, so scratch memory is linear in length. The backward pass recomputes the
// probabilities. Filler rows are not written.
namespace onmt::ops::cpu {

inline constexpr std::size_t kQueriesPerBlock = 48;

// The most scratch memory that one thread takes for groups of up to `keys` keys.
std::size_t attention_scratch_bytes(std::size_t keys, std::size_t head_width,
                                    std::size_t relative_positions);

// The gradient of the relative positions comes as this many flat rows, to be summed. Fixed parts
// keep the total the same on any number of threads.
inline constexpr std::int64_t kPositionParts = 32;

struct QueryKeyValue {
  Matrix query;               // [queries, width]
  Matrix key;                 // [keys, width]
  Matrix value;               // [keys, width]
  Matrix relative_positions;  // [2k + 1, head width]; optional.
};

void attend(const Matrix& output, const QueryKeyValue& inputs, const AttentionLayout& layout,
            const Dropout& dropout);

void attend_backward(const QueryKeyValue& gradients, const Matrix& output_gradient,
                     const QueryKeyValue& inputs, const AttentionLayout& layout,
                     const Dropout& dropout);

}  // namespace onmt::ops::cpu
