#pragma once

#include "transforms/base/transform.h"

// The transforms that change the text in the same way in training and in translation.

namespace onmt {

TransformDescriptor prefix_transform();
TransformDescriptor suffix_transform();
TransformDescriptor normalize_transform();

}  // namespace onmt
