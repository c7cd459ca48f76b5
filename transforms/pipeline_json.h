#pragma once

#include <functional>
#include <map>
#include <string>

#include "data/base/json_fwd.h"
#include "transforms/pipeline_settings.h"

// The stored form of a pipeline. Checkpoints and pretokenized files depend on its exact bytes.

namespace onmt {

// The settings of the transforms in use, under the recipe's keys, without the subword models.
Json pipeline_values(const PipelineSettings& settings);
// The same as files store it, without the keys that are stored only if they are set.
Json pipeline_to_json(const PipelineSettings& settings);

// A transform's own option has its default if the JSON lacks it, as in a file that is older than
// the option. Throws Json::exception if another key is missing, or a value has the wrong type.
PipelineSettings pipeline_from_json(const Json& json);

// A checksum of the settings and the subword models. Equal digests mean equal tokens.
std::string pipeline_digest(const PipelineSettings& settings);

// The options that a recipe takes over from a checkpoint's pipeline, written as a recipe would
// write them. `named` has the recipe's transforms, and `is_stated` tells which keys it sets itself.
std::map<std::string, std::string> inherited_options(
    const PipelineSettings& stored, const PipelineSettings& named,
    const std::function<bool(const std::string&)>& is_stated);

}  // namespace onmt
