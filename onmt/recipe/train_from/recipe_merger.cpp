#include "onmt/recipe/train_from/recipe_merger.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "data/base/errors.h"
#include "data/base/text.h"
#include "onmt/log/log.h"
#include "onmt/recipe/option_table.h"
#include "onmt/train/optim/optimizer_options.h"
#include "transforms/text/prompt.h"

namespace onmt {
namespace {

const OptionSpec& option_named(std::string_view key) {
  const OptionSpec* option = find_option(Command::train, key);
  if (option == nullptr) throw std::logic_error(fmt::format("there is no option {}", key));
  return *option;
}

Words value_before(const RecipeMerger& merger, const char* key) {
  const auto found = merger.checkpoint.options.find(key);
  return found == merger.checkpoint.options.end() ? Words() : found->second;
}

void inherit_optimizer(RecipeMerger& merger) {
  const Settings& settings = merger.recipe.settings;
  const CheckpointOptions& checkpoint = merger.checkpoint;
  const std::string reset = settings.text("reset_optim");
  if (checkpoint.options.empty() && reset != "all") {
    throw UsageError(fmt::format(
        "train_from: {} holds weights alone, without optimizer state; give a checkpoint of a run, "
        "or set preset: finetune, or reset_optim: all with optim and learning_rate",
        checkpoint.name));
  }
  const std::string optim_before = join_tokens(value_before(merger, "optim"));
  if (reset == "all" || reset == "keep_states") {
    if (merger.states("optim") || optim_before == "sgd") return;
    throw UsageError(fmt::format(
        "with reset_optim: {} the optimizer is the recipe's, which names none, and the default of "
        "SGD at rate 1 could ruin {}; set optim and learning_rate, or preset: finetune",
        reset, checkpoint.name));
  }
  // The settings of another optimizer would not suit the one that the recipe names.
  if (merger.states("optim") &&
      optimizer_named(settings.text("optim")) != optimizer_named(optim_before))
    return;
  if (const Words method = value_before(merger, "decay_method");
      merger.states("decay_method") && merger.differs("decay_method", method) &&
      !merger.states("learning_rate")) {
    throw UsageError(fmt::format(
        "the learning_rate of {} is meant for decay_method {}; set learning_rate as well",
        checkpoint.name, join_tokens(method)));
  }
  merger.take_unstated(optimizer_keys());
}

// The optimizer, the dropout, and how the weights of new tokens start.
void inherit_learning(RecipeMerger& merger) {
  inherit_optimizer(merger);
  merger.take_unstated("dropout attention_dropout activation_dropout dropout_steps");
  // Language models are trained without it, and it would keep prompts from sharing their start.
  for (const char* key : {"dropout", "attention_dropout", "activation_dropout"}) {
    if (merger.checkpoint.pipeline.uses(kPrompt) && merger.checkpoint.options.empty() &&
        !merger.states(key))
      merger.set(key, {"0"});
  }
  // These three describe one method together, so either all are inherited or none.
  constexpr std::string_view kStartingValues = "param_init_method param_init param_init_glorot";
  if (merger.recipe.settings.boolean("update_vocab") &&
      std::ranges::none_of(split_tokens(kStartingValues),
                           [&](const std::string& key) { return merger.states(key); })) {
    merger.take_unstated(kStartingValues);
  }
}

}  // namespace

TrainOptions inherited_train_options(Recipe& recipe, const CheckpointOptions& checkpoint) {
  RecipeMerger merger{.recipe = recipe, .checkpoint = checkpoint, .taken = {"the model's options"}};
  inherit_model(merger);
  inherit_tokenization(merger);
  inherit_learning(merger);
  TrainOptions options = train_options(recipe);
  complete_tokenization(merger, options);
  if (checkpoint.is_outline) options.run.outline = checkpoint.name;
  log::info("Taken from {}: {}", checkpoint.name, fmt::join(merger.taken, "; "));
  // A run that continues logs its changed options elsewhere.
  if (!merger.replaced.empty() && !checkpoint.is_of_this_run)
    log::info("Taken from the recipe instead: {}", fmt::join(merger.replaced, "; "));
  return options;
}

bool RecipeMerger::states(std::string_view key) const {
  return recipe.settings.has(key) && recipe.settings.origin(key) > Origin::fallback;
}

bool RecipeMerger::differs(std::string_view key, const Words& words) const {
  const bool is_boolean = option_named(key).type == ValueType::boolean;
  const auto mean_the_same = [&](const std::string& left, const std::string& right) {
    if (is_boolean) return parse_boolean(left) == parse_boolean(right);
    return left == right || (parse_real(left) && parse_real(left) == parse_real(right));
  };
  return !std::ranges::equal(recipe.settings.words(key), words, mean_the_same);
}

std::string RecipeMerger::difference(std::string_view name, std::string_view key,
                                     const Words& words) const {
  return fmt::format("{} is {}, and {} in the checkpoint", name,
                     join_tokens(recipe.settings.words(key)), join_tokens(words));
}

void RecipeMerger::set(std::string_view key, Words words, Origin origin) {
  recipe.settings.erase(key);
  recipe.settings.set(option_named(key), std::move(words), origin, checkpoint.name);
}

void RecipeMerger::take_unstated(std::string_view keys) {
  for (const std::string& key : split_tokens(keys)) {
    const auto found = checkpoint.options.find(key);
    if (found == checkpoint.options.end()) continue;
    const Words& words = found->second;
    if (states(key)) {
      if (differs(key, words)) replaced.push_back(difference(key, key, words));
      continue;
    }
    if (recipe.settings.has(key) && !differs(key, words)) continue;
    taken.push_back(fmt::format("{} {}", key, join_tokens(words)));
    set(key, words);
  }
}

}  // namespace onmt
