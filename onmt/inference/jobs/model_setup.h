#pragma once

#include "onmt/inference/jobs/translate_options.h"
#include "transforms/pipeline.h"

// Applies the options of a job to what a checkpoint brings.
namespace onmt {

// The checkpoint's transforms, with the job's prefixes, languages and prompt. Throws UsageError if
// the model does not take those.
PipelineSettings pipeline_for(const TranslateOptions& options, PipelineSettings pipeline);

// The job's search options, with the ids of the tokens that may repeat.
SearchOptions search_for(const TranslateOptions& options, const Vocabulary& target);

}  // namespace onmt
