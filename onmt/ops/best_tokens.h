#pragma once

#include <ATen/core/Tensor.h>

#include <span>

#include "onmt/ops/parameter.h"
#include "onmt/ops/token_choice.h"

namespace onmt::ops {

// Log-softmax and top-k together. scores: [rows, vocabulary], logits, or with `are_normalized`
// log-probabilities. There is a rule for each row, and `best` has equally many places for each,
// which are filled best first. Banned tokens keep their share of the probability. It waits for the
// device, and copies only the best to the host.
void best_tokens(const at::Tensor& scores, bool are_normalized, std::span<const TokenRule> rules,
                 std::span<ScoredToken> best);

// The same for the logits linear(hidden, layer), which then need not leave the processor's cache.
void best_tokens(const at::Tensor& hidden, const Linear& layer, std::span<const TokenRule> rules,
                 std::span<ScoredToken> best);

}  // namespace onmt::ops
