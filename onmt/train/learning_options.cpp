#include "onmt/train/learning_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "data/base/errors.h"
#include "onmt/log/log.h"
#include "onmt/options/common_options.h"
#include "data/options/settings.h"

namespace onmt {
namespace {

// `value_at` takes a function that gives an option's number in the stage.
template <class Value, class ValueAt>
Scheduled<Value> read_stages(const Settings& settings, std::string_view steps_key,
                             const ValueAt& value_at) {
  const std::vector<double> steps = settings.numbers(steps_key);
  if (steps.empty() || steps[0] != 0 ||
      std::ranges::adjacent_find(steps, std::greater_equal()) != steps.end()) {
    throw UsageError(fmt::format("{} must start with 0 and rise", steps_key));
  }
  Scheduled<Value> scheduled{.stages = {}};
  for (std::size_t stage = 0; stage < steps.size(); ++stage) {
    const auto number = [&](std::string_view key) {
      const std::vector<double> values = settings.numbers(key);
      if (values.size() == 1) return values[0];
      if (values.size() == steps.size()) return values[stage];
      throw UsageError(
          fmt::format("{} has {} values and {} has {}; give one value, or one for each", key,
                      values.size(), steps_key, steps.size()));
    };
    scheduled.stages.push_back(
        {.after_step = static_cast<std::int64_t>(steps[stage]), .value = value_at(number)});
  }
  return scheduled;
}

}  // namespace

ScheduleOptions schedule_options(const Settings& settings, const ModelSpec& model,
                                 std::optional<std::int64_t> train_steps) {
  using enum DecayMethod;
  const ScheduleOptions schedule{.method = value_named<DecayMethod>(settings.text("decay_method")),
                                 .learning_rate = settings.real("learning_rate"),
                                 .warmup_steps = settings.integer("warmup_steps"),
                                 .hidden_size = model.hidden_size,
                                 .decay = settings.real("learning_rate_decay"),
                                 .start_decay_steps = settings.integer("start_decay_steps"),
                                 .decay_steps = settings.integer("decay_steps"),
                                 .last_step = train_steps.value_or(0)};
  if (schedule.method == cosine && schedule.last_step <= schedule.warmup_steps) {
    throw UsageError(fmt::format("decay_method cosine needs a train_steps above warmup_steps {}",
                                 schedule.warmup_steps));
  }
  if (schedule.warmup_steps == 0 && (schedule.method == noam || schedule.method == noam_stepwise ||
                                     schedule.method == inverse_sqrt)) {
    throw UsageError(fmt::format("decay_method {} needs a warmup_steps of at least 1",
                                 name_of(schedule.method)));
  }
  if (schedule.method == stepwise) {
    if (schedule.warmup_steps > 0) warn_of_idle(settings, "warmup_steps", "decay_method is none");
  } else if (schedule.method != noam_stepwise) {
    warn_of_idle(settings, "learning_rate_decay start_decay_steps decay_steps",
                 "it is for decay_method none and noamwd");
  }
  return schedule;
}

OptimizerOptions optimizer_options(const Settings& settings) {
  const std::string& name = settings.text("optim");
  const bool is_adamw = name.find("adamw") != std::string::npos;
  const bool is_compressed = name.ends_with("bit");
  if (is_compressed || name == "fusedadam" || name == "sparseadam")
    log::info("optim {} is {} here, with fp32 state", name, is_adamw ? "adamw" : "adam");
  if (name == "sgd") warn_of_idle(settings, "adam_beta1 adam_beta2 adam_eps", "optim is sgd");
  if (settings.real("average_decay") == 0)
    warn_of_idle(settings, "average_every", "average_decay is 0");
  return {.kind = name == "sgd" ? OptimizerKind::sgd : OptimizerKind::adam,
          .beta1 = settings.real("adam_beta1"),
          .beta2 = settings.real("adam_beta2"),
          .epsilon = settings.real("adam_eps"),
          .max_grad_norm = settings.real("max_grad_norm"),
          .weight_decay = settings.real_or("weight_decay", is_compressed ? 0.01 : 0),
          .decouples_decay = is_adamw,
          .average_decay = settings.real("average_decay"),
          .average_every = settings.integer("average_every")};
}

Scheduled<LossOptions> loss_options(const Settings& settings) {
  const bool has_own_rate = settings.has("activation_dropout");
  return read_stages<LossOptions>(settings, "dropout_steps", [&](const auto& number) {
    return LossOptions{
        .dropout = {.residual = number("dropout"),
                    .attention = number("attention_dropout"),
                    .activation = number(has_own_rate ? "activation_dropout" : "dropout")},
        .label_smoothing = settings.real("label_smoothing"),
        .normalization =
            settings.text("normalization") == "tokens" ? BatchUnit::tokens : BatchUnit::sentences};
  });
}

Scheduled<std::size_t> accumulation(const Settings& settings) {
  return read_stages<std::size_t>(settings, "accum_steps", [](const auto& number) {
    return static_cast<std::size_t>(number("accum_count"));
  });
}

PretrainedEmbeddings pretrained_embeddings(const Settings& settings) {
  PretrainedEmbeddings embeddings;
  for (const Side side : kSides) {
    const std::string key = side_name(side) + "_embeddings";
    if (settings.has(key) && settings.has("both_embeddings"))
      throw UsageError(fmt::format("set both_embeddings or {}, not both", key));
    embeddings.files[side] = settings.text_or(key, settings.text_or("both_embeddings", ""));
  }
  const auto& [source, target] = embeddings.files;
  if (settings.boolean("share_embeddings") && !source.empty() && !target.empty() &&
      source != target)
    throw UsageError("share_embeddings makes one table; give one file, as both_embeddings");
  if (source.empty() && target.empty()) {
    warn_of_idle(settings, "embeddings_type", "no file of embeddings is given");
  } else if (settings.has("train_from")) {
    warn_of_idle(settings, "both_embeddings src_embeddings tgt_embeddings",
                 "the weights are those of train_from");
  }
  if (settings.has("embeddings_type"))
    embeddings.has_header = settings.text("embeddings_type") == "word2vec";
  return embeddings;
}

}  // namespace onmt
