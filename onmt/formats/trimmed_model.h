#pragma once

#include "onmt/formats/checkpoint/tensor_file.h"
#include "onmt/formats/command_options.h"
#include "transforms/pipeline_settings.h"

// Cuts a model's vocabulary down to what some text needs.
namespace onmt {

// The content of the smaller checkpoint. It cuts that text as the model did, and gives the tokens
// that are kept the same logits. Its weights are streams from `file`, which outlives it.
TensorFileContent trimmed_model(const TensorFile& file, const TrimOptions& options);

// For cutting text whose languages are not known. They decide no token but their own.
PipelineSettings with_any_languages(PipelineSettings settings);

}  // namespace onmt
