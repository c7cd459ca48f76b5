#pragma once

#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "data/options/settings.h"

// A preset is a named set of values that ranks above the defaults and below the user's own keys.

namespace onmt {

struct Preset {
  std::string_view name;
  std::string_view purpose;
  std::vector<std::pair<std::string_view, std::string_view>> values;
};

// The presets that describe a model. They all have the same keys.
std::span<const Preset> presets();

// The preset for train_from. It sets no option of the model.
const Preset& finetune_preset();

// What `auto` sets whatever the data and the budget are. onmt/train/planner.h adds the rest.
Preset auto_preset(bool has_train_from);

// The same for `student`.
Preset student_preset(bool has_train_from);

// The row of the option `preset`.
OptionSpec preset_option();

// Adds the values of the preset that the settings name, if any, below the user's own.
void apply_preset(Settings& settings);

}  // namespace onmt
