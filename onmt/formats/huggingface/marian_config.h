#pragma once

#include <cstdint>
#include <string>

#include "data/base/file.h"
#include "data/base/json.h"
#include "data/vocabulary.h"
#include "onmt/model/spec.h"

// The JSON files of a Hugging Face folder. What is wrong or not implemented is a UsageError.
namespace onmt {

// The result may be nested too deeply to be copied or printed.
Json read_json_mapping(const Path& path);

struct MarianConfig {
  ModelSpec options;
  // Of the target's vocabulary.
  TokenId padding = 0;
  TokenId start = 0;
  TokenId end = 0;
};

MarianConfig read_marian_config(const Path& path);

}  // namespace onmt
