#include "onmt/train/optim/optimizer_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "data/base/errors.h"
#include "data/base/text.h"
#include "data/options/fields.h"
#include "onmt/log/log.h"
#include "onmt/options/recipe.h"

namespace onmt {
namespace {

// The table without its rules, which need LibTorch.
constexpr auto kOptimizerInfos = []() consteval {
  std::array<OptimizerInfo, kOptimizers.size()> infos;
  std::ranges::transform(kOptimizers, infos.begin(), &OptimizerRow::info);
  return infos;
}();

OptionSpec optim_row() {
  const auto joined = [](std::initializer_list<std::string_view OptimizerInfo::*> texts) {
    Tokens parts;
    for (const OptimizerInfo& info : kOptimizerInfos) {
      for (const auto text : texts) parts.emplace_back(info.*text);
    }
    std::erase(parts, "");
    return join_tokens(parts);
  };
  static const std::string choices = joined({&OptimizerInfo::name, &OptimizerInfo::aliases});
  static const std::string help = joined({&OptimizerInfo::help});
  return option_kinds::choice("optim", OptimizerOptions().name, choices, help);
}

Field<OptimizerOptions> clipping_field() {
  return field("max_grad_norm", &OptimizerOptions::max_grad_norm,
               "Clip the gradients' joint L2 norm to this; 0 is no clipping.");
}

Fields<ScheduleOptions> schedule_fields() {
  return {
      field("decay_method", &ScheduleOptions::method,
            "The factor at step s, with w warmup_steps. none: 1, with cuts from "
            "start_decay_steps. noam: min(s^-0.5, s w^-1.5) / sqrt(hidden_size). noamwd: noam "
            "with the cuts. rsqrt: max(s, w)^-0.5. inverse_sqrt: min(s / w, sqrt(w / s)). "
            "cosine: s / w, then half a cosine down to 0 at train_steps. wsd: s / w, then 1, then "
            "a straight line down to 0 at train_steps."),
      field("cooldown_steps", &ScheduleOptions::cooldown_steps, kPositive,
            "The last steps, over which wsd decays. Unset: a fifth of train_steps."),
      field("warmup_steps", &ScheduleOptions::warmup_steps,
            "Steps over which the rate rises. noam, noamwd and inverse_sqrt need at least 1."),
      field("learning_rate_decay", &ScheduleOptions::decay, {.max = 1, .includes_min = false},
            "Each cut multiplies the learning rate by this."),
      field("start_decay_steps", &ScheduleOptions::start_decay_steps, "The step of the first cut."),
      field("decay_steps", &ScheduleOptions::decay_steps, kPositive, "Steps between cuts.")};
}

Fields<WeightAverageOptions> average_decay_fields() {
  return {field("average_decay", &WeightAverageOptions::decay, kBelowOne,
                "If above 0, validation and checkpoints use a moving average, in which the newest "
                "weights count this much; 1e-4 is usual."),
          field("average_every", &WeightAverageOptions::every, kPositive,
                "Updates between changes of that average.")};
}

}  // namespace

std::vector<OptionSpec> optimizer_rows() {
  using option_kinds::real;
  // Checkpoints hold the default learning_rate in this spelling.
  std::vector rows{optim_row(), real("learning_rate", "1.0", kAboveZero,
                                     "Multiplied by the schedule's factor.")};
  for (const OptimizerInfo& info : kOptimizerInfos) {
    for (const OptimizerField& own : info.fields)
      rows.push_back(field(own.key, own.member, own.range, own.help).option);
  }
  rows.push_back(
      real("weight_decay", "", {},
           "For all parameters. adamw shrinks them by this times the rate, as muon does with its "
           "matrices alone; the others add it times "
           "the parameter to its gradient. Unset: 0, or 0.01 for an optim that ends in bit."));
  for (const auto& each : schedule_fields()) rows.push_back(each.option);
  rows.push_back(clipping_field().option);
  return rows;
}

std::vector<OptionSpec> average_decay_rows() {
  return average_decay_fields().options();
}

std::string_view optimizer_named(std::string_view optim) {
  for (const OptimizerInfo& info : kOptimizerInfos) {
    if (optim == info.name || std::ranges::count(split_tokens(info.aliases), optim) > 0)
      return info.name;
  }
  return {};
}

std::string optimizer_keys() {
  Tokens keys{"optim", "learning_rate"};
  for (const auto& each : schedule_fields()) keys.emplace_back(each.option.name);
  for (const OptimizerInfo& info : kOptimizerInfos) {
    for (const OptimizerField& own : info.fields) keys.emplace_back(own.key);
  }
  return join_tokens(keys) + " weight_decay max_grad_norm";
}

OptimizerOptions optimizer_options(const Settings& settings) {
  const std::string& optim = settings.text("optim");
  // Adam's aliases are OpenNMT-py's names, which also say how the weights decay.
  OptimizerOptions options{
      .name = optimizer_named(optim),
      .weight_decay = settings.real_or("weight_decay", optim.ends_with("bit") ? 0.01 : 0),
      .decouples_decay = optim.find("adamw") != std::string::npos};
  const std::string_view meant = options.decouples_decay ? "adamw" : options.name;
  if (optim != meant) log::info("optim {} is {} here, with fp32 state", optim, meant);
  clipping_field().read(settings, options);
  const std::string_view companion =
      std::ranges::find(kOptimizerInfos, options.name, &OptimizerInfo::name)->companion;
  for (const OptimizerInfo& info : kOptimizerInfos) {
    for (const OptimizerField& own : info.fields) {
      options.*own.member = settings.real(own.key);
      if (info.name != options.name && info.name != companion)
        warn_of_idle(settings, own.key, "optim is " + optim);
    }
  }
  return options;
}

WeightAverageOptions average_decay_options(const Settings& settings) {
  const WeightAverageOptions options = average_decay_fields().read(settings);
  if (options.decay == 0) warn_of_idle(settings, "average_every", "average_decay is 0");
  return options;
}

ScheduleOptions schedule_options(const Settings& settings, std::int64_t hidden_size,
                                 std::optional<std::int64_t> train_steps) {
  using enum DecayMethod;
  const ScheduleOptions schedule =
      schedule_fields().read(settings, {.learning_rate = settings.real("learning_rate"),
                                        .hidden_size = hidden_size,
                                        .last_step = train_steps.value_or(0)});
  if ((schedule.method == cosine || schedule.method == wsd) &&
      schedule.last_step <= schedule.warmup_steps) {
    throw UsageError(fmt::format("decay_method {} needs a train_steps above warmup_steps {}",
                                 name_of(schedule.method), schedule.warmup_steps));
  }
  if (schedule.method != wsd) {
    warn_of_idle(settings, "cooldown_steps", "it is for decay_method wsd");
  } else if (schedule.cooldown_steps > schedule.last_step - schedule.warmup_steps) {
    throw UsageError(
        fmt::format("cooldown_steps is more than the {} steps between warmup_steps and train_steps",
                    schedule.last_step - schedule.warmup_steps));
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

}  // namespace onmt
