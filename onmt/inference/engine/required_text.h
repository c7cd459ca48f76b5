#pragma once

#include <span>
#include <vector>

#include "onmt/documents/base/required_text.h"
#include "onmt/inference/search/hypothesis.h"
#include "transforms/pipeline.h"

namespace onmt {

// Each form becomes the tokens that spell it after a space, and those that spell it after a
// bracket. Text that the model cannot spell is left out, as is all past kMostConstraints.
std::vector<Constraint> constraints_for(std::span<const RequiredText> required, Pipeline& pipeline,
                                        const Vocabulary& target);

}  // namespace onmt
