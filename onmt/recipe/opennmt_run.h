#pragma once

#include <optional>
#include <string>

#include "data/json.h"
#include "onmt/recipe/data_options.h"
#include "onmt/recipe/model_options.h"

// The `opt` of an OpenNMT-py 3 checkpoint, which is a mapping. What this release cannot run is a
// UsageError that names the option and `origin`.
namespace onmt {

// The biases are as `opt` has them; early releases had some that it does not mention.
ModelOptions opennmt_model_options(const Json& opt, const std::string& origin);

struct OpennmtCoding {
  PipelineSettings pipeline;     // For translation, without its subword models.
  BothSides<SubwordFile> files;  // As training named them.
};

// Follows the first training corpus by name that is tokenized, or else the first.
// `transforms` replaces that corpus's list.
OpennmtCoding opennmt_coding(const Json& opt, const std::optional<Tokens>& transforms,
                             const std::string& origin);

}  // namespace onmt
