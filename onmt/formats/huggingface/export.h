#pragma once

#include "onmt/formats/checkpoint/model_file.h"
#include "onmt/formats/checkpoint/quantization_options.h"

// Writes a folder that the Transformers library loads, with the model and its tokenizer.
namespace onmt {

// Throws UsageError if no class of that library can express the model or its tokenizer, or if the
// folder holds anything but an earlier export.
void require_huggingface_export(const ModelDescription& description, const Path& folder);

// The folder appears whole or not at all. `model` has fp32 weights on the CPU.
void write_huggingface_folder(const Path& folder, const ModelDescription& description,
                              const Model& model, FloatType type);

}  // namespace onmt
