#pragma once

#include "onmt/inference/jobs/translate_options.h"

// onmt-translate, the client that connects an engine to files and pipes.
namespace onmt {

// Throws UsageError before any output is touched, and RunError at the end if a line has no result.
void translate(const TranslateOptions& options);

}  // namespace onmt
