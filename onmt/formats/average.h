#pragma once

#include "onmt/formats/convert_options.h"

namespace onmt {

// Writes a model with the mean of the checkpoints' weights, and no optimizer or run state. Throws
// UsageError unless they all describe the same model.
void write_average(const AverageOptions& options);

}  // namespace onmt
