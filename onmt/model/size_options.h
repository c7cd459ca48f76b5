#pragma once

#include "data/options/settings.h"

namespace onmt {

// Replaces layers, hidden_size and word_vec_size by their keys for each side. A positive joint
// value overrides a side's own, unless that comes from a stronger origin, as a flag is to the
// recipe.
Settings with_sizes_by_side(Settings settings);

}  // namespace onmt
