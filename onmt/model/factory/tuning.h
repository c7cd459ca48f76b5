#pragma once

#include <string_view>

#include "onmt/model/model.h"

// Prepares a model for training: adds its adapters, and chooses the parameters that train.

namespace onmt {

// Call it before the parameters are filled, since adapters are parameters too. Throws UsageError
// for a pattern or a kind of adapter that finds nothing.
void make_trainable(Model& model, const TuningOptions& tuning = {});

// Whether a parameter's name starts with the pattern's parts, which stand between dots. A part is a
// range of numbers such as 4-5, a shell wildcard such as *_attention, or ** for any parts or none.
bool matches_pattern(std::string_view pattern, std::string_view name);

}  // namespace onmt
