#pragma once

#include "onmt/formats/checkpoint/model_file.h"
#include "onmt/formats/checkpoint/quantization_options.h"

// A model's folder for CTranslate2, with what tokenizes its text. docs/releasing.md lists the
// files.
namespace onmt {

// Throws UsageError unless CTranslate2 can express the model, and the folder is missing, empty, or
// holds an earlier export and nothing else.
void require_exportable(const ModelDescription& description, const Path& folder);

// Call require_exportable first. The folder appears whole or not at all. Logs how to tokenize.
void write_ctranslate2_folder(const Path& folder, const ModelDescription& description,
                              const Model& model, const Quantization& quantization);

}  // namespace onmt
