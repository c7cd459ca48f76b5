#pragma once

#include <span>

#include "onmt/ops/cpu/matrix.h"
#include "onmt/ops/token_choice.h"

namespace onmt::ops::cpu {

// As ops::best_tokens, in one pass over each row; of equals, the lower id comes first. The places
// start empty.
void find_best_tokens(const Matrix& scores, bool are_normalized, std::span<const TokenRule> rules,
                      std::span<ScoredToken> best);

}  // namespace onmt::ops::cpu
