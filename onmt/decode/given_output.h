#pragma once

#include <span>
#include <vector>

#include "onmt/model/model.h"

// What a model makes of one sentence with an output that is already known.
namespace onmt {

// The log-probability of the target and its end token.
double score_output(const Model& model, std::span<const TokenId> source,
                    std::span<const TokenId> target, const SpecialIds& specials);

// For each target token, the source position that gets most attention when it is predicted.
std::vector<std::size_t> attended_positions(const Model& model, std::span<const TokenId> source,
                                            std::span<const TokenId> target,
                                            const SpecialIds& specials);

}  // namespace onmt
