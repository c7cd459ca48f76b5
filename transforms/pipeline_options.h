#pragma once

#include <vector>

#include "data/options/settings.h"
#include "transforms/pipeline_settings.h"

// The options from which a pipeline is read: those of each transform in the table, and those of
// truncation and subwords, which belong to no single transform.

namespace onmt {

// The two groups of the help. A tokenizer's own options are in the second.
std::vector<OptionSpec> transform_rows();
std::vector<OptionSpec> subword_rows();

// The keys among those rows that a corpus may set for itself.
Words corpus_transform_keys();

// Reads one corpus's pipeline, so `settings` has that corpus's own keys in place of the top-level
// ones. The tags and subword models stay empty. Throws UsageError for options that cannot work.
PipelineSettings pipeline_settings(const Settings& settings);

}  // namespace onmt
