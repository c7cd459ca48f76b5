#pragma once

#include "onmt/inference/translate_options.h"

namespace onmt {

// onmt-translate.
void translate(const TranslateOptions& options);

}  // namespace onmt
