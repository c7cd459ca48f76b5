#pragma once

#include "onmt/inference/jobs/translate_options.h"

// The options of onmt-translate that a published model brings with it.
namespace onmt {

// translate_options, after the first model's search settings have replaced the recipe's defaults.
// It downloads and converts that model if it is another toolkit's.
TranslateOptions options_with_model_defaults(Recipe& recipe);

}  // namespace onmt
