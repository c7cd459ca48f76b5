#pragma once

#include <span>

#include "onmt/ops/attention_layout.h"
#include "onmt/ops/cpu/matrix.h"

// One step of ops/source_attention.h. The backward pass recomputes the probabilities.
namespace onmt::ops::cpu {

struct SourceQueries {
  Matrix queries;
  Matrix keys;
  Matrix values;
  Matrix score_weight;               // One row; optional.
  std::span<const RowRange> ranges;  // The keys of each query.
};

void attend_to_source(const Matrix& context, const SourceQueries& inputs);

// Writes the queries' gradient, and for each query a row of the score weight's. Adds to those of
// the keys and values, so the ranges must not overlap.
void attend_to_source_backward(const SourceQueries& gradients, const Matrix& context_gradient,
                               const SourceQueries& inputs);

}  // namespace onmt::ops::cpu
