#include "onmt/recipe/option_table.h"

#include <algorithm>
#include <array>

#include "onmt/train/learning_options.h"
#include "data/options/option_kinds.h"
#include "onmt/train/validation_options.h"

namespace onmt {
namespace {

using namespace option_kinds;

std::vector<OptionSpec> general_options() {
  return {
      path("config", "", "The YAML recipe. Flags override it. Only valid as a flag."),
      path("save_config", "",
           "Write what the flags and the recipe set to this file, as one recipe, and do no more. "
           "Only valid as a flag."),
      path("log_file", "", "Append the log to this file as well."),
  };
}

struct CommandText {
  std::string_view name;
  std::string_view summary;
};

// In the order of Command.
constexpr std::array<CommandText, 9> kCommands{
    {{"onmt-preprocess", "Turns parallel text into shards and a vocabulary."},
     {"onmt-train", "Trains a translation model, or continues its training."},
     {"onmt-translate", "Translates text, one line out for each line in."},
     {"onmt-model average", "Writes the mean of several checkpoints' weights."},
     {"onmt-model release", "Writes a checkpoint without what only training needs."},
     {"onmt-model info", "Prints what a checkpoint holds, as JSON."},
     {"onmt-model score", "Prints the BLEU and chrF of translations, as JSON."},
     {"onmt-model merge", "Adds a LoRA adapter into its base, as one whole model."},
     {"onmt-model import", "Converts a model of OpenNMT-py or OPUS-MT into a checkpoint."}}};

}  // namespace

std::string_view command_name(Command command) {
  return kCommands.at(static_cast<std::size_t>(command)).name;
}

std::string_view command_summary(Command command) {
  return kCommands.at(static_cast<std::size_t>(command)).summary;
}

bool OptionGroup::serves(Command command) const {
  return std::ranges::find(commands, command) != commands.end();
}

std::span<const OptionGroup> option_groups() {
  using enum Command;
  static const std::vector<OptionGroup> groups = [] {
    std::vector<OptionGroup> all = data_option_groups();
    all.insert(all.begin(), {"General", {preprocess, train, translate}, general_options()});
    for (OptionGroup& group : model_option_groups()) all.push_back(std::move(group));
    all.insert(all.end(), {tuning_option_group(),
                           {"Batches", {train}, batch_rows()},
                           {"Learning", {train}, learning_rows()},
                           {"Run", {train}, run_rows()},
                           {"Validation", {train}, validation_rows()}});
    for (OptionGroup& group : translate_option_groups()) all.push_back(std::move(group));
    all.insert(all.end(), {{"Device", {train, translate}, device_rows()},
                           {"Ranks", {train}, rank_rows()}});
    for (OptionGroup& group : convert_option_groups()) all.push_back(std::move(group));
    all.push_back(import_option_group());
    return all;
  }();
  return groups;
}

std::vector<const OptionSpec*> options_of(Command command) {
  std::vector<const OptionSpec*> options;
  for (const OptionGroup& group : option_groups()) {
    if (!group.serves(command)) continue;
    for (const OptionSpec& option : group.options) options.push_back(&option);
  }
  return options;
}

const OptionSpec* find_option(Command command, std::string_view name) {
  for (const OptionGroup& group : option_groups()) {
    const auto found = std::ranges::find(group.options, name, &OptionSpec::name);
    if (found != group.options.end() && group.serves(command)) return &*found;
  }
  return nullptr;
}

}  // namespace onmt
