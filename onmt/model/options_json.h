#pragma once

#include "data/json.h"
#include "onmt/recipe/model_options.h"

// A model's options as a checkpoint stores them: under the recipe's keys, those that apply to it.
namespace onmt {

Json options_to_json(const ModelOptions& options);

// Throws Json::exception for a missing key. What it does not understand differs in options_to_json.
ModelOptions options_from_json(const Json& json);

}  // namespace onmt
