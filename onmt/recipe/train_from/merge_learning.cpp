// The optimizer, the dropout and the starting values of a run with train_from.

#include <fmt/format.h>

#include <algorithm>

#include "data/base/errors.h"
#include "onmt/recipe/train_from/recipe_merger.h"

namespace onmt {
namespace {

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
  const bool had_sgd = value_before(merger, "optim") == Words{"sgd"};
  if (reset == "all" || reset == "keep_states") {
    if (merger.states("optim") || had_sgd) return;
    throw UsageError(fmt::format(
        "with reset_optim: {} the optimizer is the recipe's, which names none, and the default of "
        "SGD at rate 1 could ruin {}; set optim and learning_rate, or preset: finetune",
        reset, checkpoint.name));
  }
  // Another optimizer's settings say nothing about this one.
  if (merger.states("optim") && (settings.text("optim") == "sgd") != had_sgd) return;
  if (const Words method = value_before(merger, "decay_method");
      merger.states("decay_method") && merger.differs("decay_method", method) &&
      !merger.states("learning_rate")) {
    throw UsageError(fmt::format(
        "the learning_rate of {} is meant for decay_method {}; set learning_rate as well",
        checkpoint.name, join_tokens(method)));
  }
  merger.take_unstated(
      "optim learning_rate decay_method warmup_steps learning_rate_decay start_decay_steps "
      "decay_steps adam_beta1 adam_beta2 adam_eps weight_decay max_grad_norm");
}

}  // namespace

void inherit_learning(RecipeMerger& merger) {
  inherit_optimizer(merger);
  merger.take_unstated("dropout attention_dropout activation_dropout dropout_steps");
  // These three say one thing between them.
  constexpr std::string_view kStartingValues = "param_init_method param_init param_init_glorot";
  if (merger.recipe.settings.boolean("update_vocab") &&
      std::ranges::none_of(split_tokens(kStartingValues),
                           [&](const std::string& key) { return merger.states(key); })) {
    merger.take_unstated(kStartingValues);
  }
}

}  // namespace onmt
