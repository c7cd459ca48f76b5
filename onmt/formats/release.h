#pragma once

#include "onmt/formats/convert_options.h"

namespace onmt {

// onmt-model release: writes one checkpoint's model, without optimizer or run state. Throws
// UsageError for a model that the format or the quantization cannot hold.
void write_release(const ReleaseOptions& options);

}  // namespace onmt
