#pragma once

#include "transforms/base/transform.h"

// The transforms that drop pairs of a corpus.

namespace onmt {

TransformDescriptor filter_too_long_transform();
TransformDescriptor clean_transform();

// Whether a side of that many tokens is within filtertoolong's limit.
bool fits_length_limit(const OptionValues& options, Side side, std::size_t tokens);

}  // namespace onmt
