#pragma once

#include "onmt/recipe/translate_options.h"

namespace onmt {

// onmt-translate.
void translate(const TranslateOptions& options);

}  // namespace onmt
