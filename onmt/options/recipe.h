#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "data/options/settings.h"

// What a command was told, before any module has read its options from it.

namespace onmt {

enum class Command : std::uint8_t {
  preprocess,
  train,
  translate,
  average,
  release,
  info,
  score,
  merge,
  import
};

struct CorpusSettings {
  std::string name;
  std::string place;  // File and line, for messages.
  Settings settings;
};

// All that one command was told.
struct Recipe {
  Command command;
  Settings settings;
  std::vector<CorpusSettings> corpora;  // The `data` mapping, in file order.
  Words other_commands_keys;            // Checked, but not for this command.
};

}  // namespace onmt
