#pragma once

#include <span>

#include "onmt/inference/search/next_token_model.h"
#include "onmt/ops/token_choice.h"
#include "onmt/inference/translate_options.h"

namespace onmt {

// Draws one token for each row, from its key alone, and gives its log-probability under the model.
// That is divided by the temperature, cut to the top p, and then to the top k with their equals.
void sample_tokens(const NextScores& scores, std::span<const ops::TokenRule> rules,
                   std::span<const std::uint64_t> keys, const SamplingOptions& options,
                   std::span<ops::ScoredToken> drawn);

}  // namespace onmt
