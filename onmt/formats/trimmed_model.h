#pragma once

#include "onmt/formats/checkpoint/tensor_file.h"
#include "onmt/formats/command_options.h"

// Cuts a model's vocabulary down to what some text needs.
namespace onmt {

// The content of the smaller checkpoint. It cuts that text as the model did, and gives the tokens
// that are kept the same logits. Its weights are streams from `file`, which outlives it.
TensorFileContent trimmed_model(const TensorFile& file, const TrimOptions& options);

}  // namespace onmt
