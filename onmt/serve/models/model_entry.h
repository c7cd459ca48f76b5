#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "onmt/inference/jobs/translate_options.h"

namespace onmt {

// One model of the server's configuration.
struct ModelEntry {
  std::int64_t id = 0;               // For OpenNMT-py's routes.
  BothSides<std::string> languages;  // Both or neither may be empty.
  TranslateOptions options;          // It has `segments`, and its n_best is 1.
  std::size_t n_best = 1;            // For OpenNMT-py's routes.
  bool needs_tokenizer = false;      // OpenNMT-py's entry names one, so the text is not tokens.
  std::map<std::string, Path> glossaries;  // By the name that a request gives.
  // Differs whenever an option or a file does.
  std::string signature;
};

}  // namespace onmt
