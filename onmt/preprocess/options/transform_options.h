#pragma once

#include <optional>
#include <string>
#include <vector>

#include "onmt/preprocess/options/data_options.h"
#include "data/options/settings.h"

// The options of the transforms. What cannot work is a UsageError.
namespace onmt {

// `settings` has a corpus's own keys in place of the top-level ones.
PipelineSettings pipeline_settings(const Settings& settings);

// Nothing if no corpus needs a subword model.
std::optional<SubwordOptions> subword_options(const Settings& settings, const DataOptions& data);

struct IdleOptions {
  std::string keys;  // Separated by spaces.
  std::string reason;
};

// Those that would have no effect if they were given.
std::vector<IdleOptions> idle_transform_options(const DataOptions& data);

}  // namespace onmt
