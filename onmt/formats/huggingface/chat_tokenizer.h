#pragma once

#include "onmt/formats/huggingface/model_folder.h"

// A language model's tokenizer, chat format and end tokens, from and to a Hugging Face folder.
namespace onmt {

// For a model with a table of so many rows. A chat template that is not recognised is noted in the
// pipeline, and refused when that is used.
ModelDescription describe_language_model(ModelFolder& folder, const ModelSpec& spec,
                                         std::int64_t rows);

// A chat template that renders the model's format with its system prompt; empty if it has none.
std::string chat_template_of(const ModelDescription& description);

// The vocabulary's end token, and then the others.
std::vector<TokenId> all_end_ids(const ModelDescription& description);

}  // namespace onmt
