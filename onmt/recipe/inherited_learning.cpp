// The optimizer, the dropout and the starting values of a run with train_from.

#include <fmt/format.h>

#include <algorithm>

#include "data/errors.h"
#include "onmt/recipe/heir.h"

namespace onmt {
namespace {

Words value_before(const Heir& heir, const char* key) {
  const auto found = heir.ancestor.options.find(key);
  return found == heir.ancestor.options.end() ? Words() : found->second;
}

void inherit_optimizer(Heir& heir) {
  const Settings& settings = heir.recipe.settings;
  const Ancestor& ancestor = heir.ancestor;
  const std::string reset = settings.text("reset_optim");
  if (ancestor.options.empty() && reset != "all") {
    throw UsageError(fmt::format(
        "train_from: {} holds weights alone, without optimizer state; give a checkpoint of a run, "
        "or set preset: finetune, or reset_optim: all with optim and learning_rate",
        ancestor.name));
  }
  const bool had_sgd = value_before(heir, "optim") == Words{"sgd"};
  if (reset == "all" || reset == "keep_states") {
    if (heir.states("optim") || had_sgd) return;
    throw UsageError(fmt::format(
        "with reset_optim: {} the optimizer is the recipe's, which names none, and the default of "
        "SGD at rate 1 could ruin {}; set optim and learning_rate, or preset: finetune",
        reset, ancestor.name));
  }
  // Another optimizer's settings say nothing about this one.
  if (heir.states("optim") && (settings.text("optim") == "sgd") != had_sgd) return;
  if (const Words method = value_before(heir, "decay_method");
      heir.states("decay_method") && heir.differs("decay_method", method) &&
      !heir.states("learning_rate")) {
    throw UsageError(fmt::format(
        "the learning_rate of {} is meant for decay_method {}; set learning_rate as well",
        ancestor.name, join_tokens(method)));
  }
  heir.take_unstated(
      "optim learning_rate decay_method warmup_steps learning_rate_decay start_decay_steps "
      "decay_steps adam_beta1 adam_beta2 adam_eps weight_decay max_grad_norm");
}

}  // namespace

void inherit_learning(Heir& heir) {
  inherit_optimizer(heir);
  heir.take_unstated("dropout attention_dropout activation_dropout dropout_steps");
  // These three say one thing between them.
  constexpr std::string_view kStartingValues = "param_init_method param_init param_init_glorot";
  if (heir.recipe.settings.boolean("update_vocab") &&
      std::ranges::none_of(split_tokens(kStartingValues),
                           [&](const std::string& key) { return heir.states(key); })) {
    heir.take_unstated(kStartingValues);
  }
}

}  // namespace onmt
