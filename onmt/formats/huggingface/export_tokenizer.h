#pragma once

#include <map>
#include <string>

#include "onmt/formats/checkpoint/model_file.h"

// The tokenizer's part of an export to Transformers.
namespace onmt {

// Its files as bytes by name, for a model of that model_type. Throws UsageError for a pipeline that
// no tokenizer of that library can express.
std::map<std::string, std::string> huggingface_tokenizer_files(const ModelDescription& description,
                                                               std::string_view model_type);

}  // namespace onmt
