#pragma once

#include <optional>
#include <string>

#include "data/base/json_fwd.h"
#include "onmt/model/spec.h"
#include "transforms/pipeline_settings.h"

// Reads `opt`, the mapping of training options in an OpenNMT-py 3 checkpoint, as our options. What
// this release cannot run is a UsageError that names the option and `origin`.
namespace onmt {

// The biases are as `opt` has them; early releases had some that it does not mention.
ModelSpec opennmt_model_spec(const Json& opt, const std::string& origin);

struct OpennmtTokenization {
  PipelineSettings pipeline;     // For translation, without its subword models.
  BothSides<SubwordFile> files;  // The subword models' paths in the recipe that trained it.
};

// Takes the transforms of the first training corpus by name that is tokenized, or else of the
// first. `transforms` replaces that corpus's list.
OpennmtTokenization opennmt_tokenization(const Json& opt, const std::optional<Tokens>& transforms,
                                         const std::string& origin);

}  // namespace onmt
