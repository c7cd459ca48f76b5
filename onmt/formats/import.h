#pragma once

#include "onmt/formats/import_options.h"

namespace onmt {

// Writes another toolkit's model as a checkpoint of weights alone. Throws UsageError, with nothing
// written, for a model that is damaged or that this release cannot run.
void import_model(const ImportOptions& options);

}  // namespace onmt
