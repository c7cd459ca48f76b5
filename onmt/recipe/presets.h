#pragma once

#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "data/options/settings.h"

namespace onmt {

struct Preset {
  std::string_view name;
  std::string_view purpose;
  std::vector<std::pair<std::string_view, std::string_view>> values;
};

// Those that describe a model. They have the same keys.
std::span<const Preset> presets();

// For train_from, whose model it leaves alone.
const Preset& finetune_preset();

// Adds the values of the preset that the settings name, if any, below the user's own.
void apply_preset(Settings& settings);

}  // namespace onmt
