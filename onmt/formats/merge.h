#pragma once

#include "onmt/formats/convert_options.h"

namespace onmt {

// onmt-model merge.
void write_merged(const MergeOptions& options);

}  // namespace onmt
