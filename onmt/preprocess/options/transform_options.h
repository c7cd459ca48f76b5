#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/options/settings.h"
#include "onmt/preprocess/options/data_options.h"
#include "transforms/pipeline_options.h"

// What follows from the pipelines of all corpora together: their subword files, the tokens that
// they reserve, and the options that none of them uses. `data` must have its corpora.

namespace onmt {

// Returns nothing if no corpus needs a subword model. Throws UsageError for what cannot work.
std::optional<SubwordOptions> subword_options(const Settings& settings, const DataOptions& data);

// The tokens that the transforms write, such as <mask>, and a new vocabulary must therefore have.
Tokens reserved_by_transforms(const DataOptions& data);

// Options that would have no effect if they were given.
struct IdleOptions {
  std::string keys;  // Separated by spaces.
  std::string reason;
};

std::vector<IdleOptions> idle_transform_options(const DataOptions& data);

}  // namespace onmt
