#pragma once

#include <functional>
#include <string_view>

#include "onmt/formats/huggingface/model_folder.h"

// Downloads a model from the Hugging Face hub into the cache that its own libraries use, by the
// variables that they read. docs/published-models.md lists those.
namespace onmt {

// `name` is hf:OWNER/NAME[@REVISION]. Returns the folder of that revision in the cache.
//
// The weights and the tokenizer are fetched only if `wants_rest` returns true for the folder, which
// by then has its config.json. Offline, or if the hub cannot be reached, it returns the folder as
// the cache has it. A name that is wrong, unknown or not in the cache is a UsageError, and a
// download that fails a RunError; the next call goes on where that ended.
Path fetch_from_hub(std::string_view name, const std::function<bool(ModelFolder&)>& wants_rest);

}  // namespace onmt
