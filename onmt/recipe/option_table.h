#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Every option is declared once, here, for YAML, flags, --help and the reference page.
#include "onmt/options/recipe.h"

namespace onmt {

std::string_view command_name(Command command);
std::string_view command_summary(Command command);

struct OptionGroup {
  std::string_view title;
  std::vector<Command> commands;
  std::vector<OptionSpec> options;

  [[nodiscard]] bool serves(Command command) const;
};

std::span<const OptionGroup> option_groups();

// Parts of them.
std::vector<OptionGroup> model_option_groups();
std::vector<OptionGroup> data_option_groups();
std::vector<OptionGroup> translate_option_groups();
std::vector<OptionGroup> convert_option_groups();
OptionGroup import_option_group();
OptionGroup tuning_option_group();
// Rows that stand in several groups.
OptionSpec bleu_tokenizer_option();
OptionSpec base_model_option();

// The keys of one entry under `data`. Those without help replace the top-level option of that name.
std::span<const OptionSpec> corpus_options();

std::vector<const OptionSpec*> options_of(Command command);

// Null if the command has no such option.
const OptionSpec* find_option(Command command, std::string_view name);

}  // namespace onmt
