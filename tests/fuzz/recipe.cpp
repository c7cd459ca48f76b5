// A recipe's keys and values, up to the checked options.

#include <array>
#include <iostream>

#include "onmt/inference/jobs/translate_options.h"
#include "onmt/recipe/command_line.h"
#include "onmt/recipe/presets.h"
#include "onmt/train/options/train_options.h"
#include "tests/fuzz/fuzz.h"

void onmt::fuzz::run(std::string_view bytes, unsigned choice) {
  static const std::array defaults{parse_command_line(Command::train, {}, std::cout),
                                   parse_command_line(Command::preprocess, {}, std::cout),
                                   parse_command_line(Command::translate, {}, std::cout)};
  Recipe recipe = defaults.at(choice % defaults.size()).value_or(Recipe{});
  read_yaml_recipe(as_file(bytes), recipe);
  recipe.faults.throw_if_any();
  apply_preset(recipe.settings);
  if (recipe.command == Command::train) train_options(recipe);
  if (recipe.command == Command::preprocess) preprocess_options(recipe);
  if (recipe.command == Command::translate) translate_options(recipe);
}
