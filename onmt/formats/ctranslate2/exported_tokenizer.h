#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "transforms/pipeline_settings.h"

// What another engine's user needs in order to tokenize as onmt-translate does.
namespace onmt {

// The transforms' settings, and the names of their other files.
inline constexpr std::string_view kTokenizationFile = "tokenization.json";

// That file and the subword models, as bytes by file name.
std::map<std::string, std::string> tokenizer_files(const PipelineSettings& pipeline);

// Whether some pipeline has a file of this name.
bool is_tokenizer_file(std::string_view name);

// Sentences that say what to do to the input, in order, and then to the output.
std::vector<std::string> tokenizer_instructions(const PipelineSettings& pipeline);

}  // namespace onmt
