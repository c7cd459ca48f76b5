#pragma once

#include "transforms/base/transform.h"

// The transforms that change training pairs at random.

namespace onmt {

TransformDescriptor uppercase_transform();
TransformDescriptor switch_out_transform();
TransformDescriptor token_drop_transform();
TransformDescriptor token_mask_transform();
TransformDescriptor inline_tags_transform();

}  // namespace onmt
