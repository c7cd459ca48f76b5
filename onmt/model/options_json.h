#pragma once

#include "data/base/json.h"
#include "onmt/model/spec.h"

// A model's options as a checkpoint stores them: under the recipe's keys, those that apply to it.
namespace onmt {

Json options_to_json(const ModelSpec& options);

// Throws Json::exception for a missing key. What it does not understand differs in options_to_json.
ModelSpec options_from_json(const Json& json);

}  // namespace onmt
