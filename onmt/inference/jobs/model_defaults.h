#pragma once

#include "onmt/inference/jobs/translate_options.h"

// The options of onmt-translate that a published model brings with it.
namespace onmt {

// translate_options, after the first model's search settings have replaced the recipe's defaults.
// It downloads and converts that model if it is another toolkit's.
// The precision is a whole process's, so only a command with one model lets that choose it.
TranslateOptions options_with_model_defaults(Recipe& recipe, bool takes_precision = false);

}  // namespace onmt
