#pragma once

#include <optional>
#include <string>

#include "data/base/json.h"
#include "onmt/preprocess/options/data_options.h"
#include "onmt/model/spec.h"

// The `opt` of an OpenNMT-py 3 checkpoint, which is a mapping. What this release cannot run is a
// UsageError that names the option and `origin`.
namespace onmt {

// The biases are as `opt` has them; early releases had some that it does not mention.
ModelSpec opennmt_model_spec(const Json& opt, const std::string& origin);

struct OpennmtTokenization {
  PipelineSettings pipeline;     // For translation, without its subword models.
  BothSides<SubwordFile> files;  // As training named them.
};

// Follows the first training corpus by name that is tokenized, or else the first.
// `transforms` replaces that corpus's list.
OpennmtTokenization opennmt_tokenization(const Json& opt, const std::optional<Tokens>& transforms,
                             const std::string& origin);

}  // namespace onmt
