#pragma once

#include <string>

#include "data/base/json.h"
#include "transforms/pipeline_settings.h"

namespace onmt {

// The settings of the transforms in use, under the recipe's keys, without the subword models.
Json pipeline_to_json(const PipelineSettings& settings);

// Throws Json::exception if a key is missing or has another type.
PipelineSettings pipeline_from_json(const Json& json);

// Of the settings and the subword models: pipelines with one digest give the same tokens.
std::string pipeline_digest(const PipelineSettings& settings);

}  // namespace onmt
