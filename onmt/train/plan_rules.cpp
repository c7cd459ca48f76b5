#include "onmt/train/plan_rules.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "data/options/values.h"
#include "onmt/log/units.h"

namespace onmt {
namespace {

// It holds within a tenth for English with German, and with Japanese.
constexpr double kBytesPerTextToken = 4.5;

constexpr auto kModelSizes = std::to_array<ModelSize>({{64, 2, 2, 256},
                                                       {96, 3, 2, 256},
                                                       {128, 3, 2, 384},
                                                       {128, 4, 3, 384},
                                                       {160, 4, 3, 512},
                                                       {192, 4, 3, 640},
                                                       {256, 5, 3, 768},
                                                       {384, 6, 4, 1536},
                                                       {512, 6, 6, 2048},
                                                       {768, 8, 6, 3072},
                                                       {1024, 8, 6, 4096}});

// The last is the shape of Mozilla's tiny students.
constexpr auto kStudentSizes = std::to_array<ModelSize>(
    {{64, 3, 1, 256}, {96, 4, 1, 384}, {128, 4, 2, 512}, {192, 6, 2, 768}, {256, 6, 2, 1536}});

double tokens_in(const TextFacts& text) {
  return text.bytes / kBytesPerTextToken;
}

// Beyond so many passes, more gain little.
double most_epochs(const Situation& situation) {
  const double millions = tokens_in(situation.text) / 1e6;
  return situation.fine_tunes ? std::clamp(8 * std::pow(millions, -0.2), 2.0, 20.0)
                              : std::clamp(100 * std::pow(millions, -0.4), 4.0, 300.0);
}

// The tokens of both sides that the run will train on. Each meets half of the parameters, at six
// operations each.
double tokens_in_run(const Situation& situation, double parameters) {
  const double efficiency = situation.is_on_gpu ? 0.25 : 0.45;
  const double affordable =
      std::max(situation.seconds, 1.0) * efficiency * situation.flops_per_second / (3 * parameters);
  return std::min(affordable, most_epochs(situation) * tokens_in(situation.text));
}

double parameters_of(const Situation& situation, const ModelSize& size) {
  const std::int64_t attention = 4 * size.width * size.width;
  const std::int64_t layer = attention + (2 * size.width * size.feed_forward);
  return static_cast<double>((size.encoder_layers * layer) +
                             (size.decoder_layers * (layer + attention))) +
         (merges_for(situation, size) * static_cast<double>(size.width));
}

// Whether weights, gradients, the optimizer's state and the average take at most half of the
// memory.
bool fits_easily(const Situation& situation, double parameters) {
  constexpr double kBytesPerParameter = 22;
  constexpr double kProgramReserve = 200 * kMebibyte;
  return (2 * kBytesPerParameter * parameters) + kProgramReserve <=
         static_cast<double>(situation.memory_bytes);
}

bool suits(const Situation& situation, const ModelSize& size) {
  constexpr double kLeastTokensPerParameter = 3;
  const double parameters = parameters_of(situation, size);
  return parameters <= 5e6 * std::pow(tokens_in(situation.text) / 1e6, 0.65) &&
         parameters * kLeastTokensPerParameter <= tokens_in_run(situation, parameters) &&
         fits_easily(situation, parameters);
}

double fine_tuning_rate(const ModelFacts& model) {
  return (model.has_adapters ? 0.4 : 0.1) / model.width;
}

std::string whole(double value, double multiple = 1) {
  return fmt::to_string(std::llround(std::max(std::round(value / multiple), 1.0) * multiple));
}

std::string two_digits(double value) {
  return fmt::format("{:.2g}", value);
}

}  // namespace

std::string beyond_measurements(const Situation& situation) {
  Tokens reasons;
  if (situation.is_on_gpu) reasons.emplace_back("on a GPU");
  if (situation.text.pairs > 500000) reasons.emplace_back("on more than 500,000 pairs");
  if (situation.seconds * situation.flops_per_second > 1.2e14)
    reasons.emplace_back("for more computing than 10 minutes on two cores");
  return fmt::to_string(fmt::join(reasons, ", or "));
}

ModelSize model_size_for(const Situation& situation, std::int64_t stated_width) {
  const auto sizes = situation.is_student ? std::span<const ModelSize>(kStudentSizes) : kModelSizes;
  ModelSize chosen = sizes[0];
  for (const ModelSize& size : sizes) {
    if (stated_width > 0 ? size.width <= stated_width : suits(situation, size)) chosen = size;
  }
  if (stated_width > 0) {
    chosen.feed_forward = chosen.feed_forward * stated_width / chosen.width;
    chosen.width = stated_width;
  }
  return chosen;
}

PlannedValues plan_model(const ModelSize& size, std::int64_t stated_heads) {
  std::int64_t heads = stated_heads > 0 ? stated_heads : std::max<std::int64_t>(size.width / 64, 4);
  // Rotary positions turn pairs of a head's columns.
  while (stated_heads == 0 && heads > 1 && size.width % (2 * heads) != 0) --heads;
  return {{"hidden_size", fmt::to_string((size.width + (2 * heads) - 1) / (2 * heads) * 2 * heads)},
          {"enc_layers", fmt::to_string(size.encoder_layers)},
          {"dec_layers", fmt::to_string(size.decoder_layers)},
          {"transformer_ff", fmt::to_string(size.feed_forward)},
          {"heads", fmt::to_string(heads)}};
}

double merges_for(const Situation& situation, const ModelSize& size) {
  return std::round(std::min(
      {2 * std::sqrt(situation.text.bytes), 32 * static_cast<double>(size.width), 32000.0}));
}

std::uint64_t subword_sample_bytes(double merges) {
  return std::clamp<std::uint64_t>(static_cast<std::uint64_t>(merges) / 1000, 2, 64) * kMebibyte;
}

PlannedValues plan_learning(const Situation& situation, const ModelFacts& model) {
  constexpr double kLargestBatch = 8192;
  const double tokens = tokens_in_run(situation, model.parameters * (model.has_twins ? 2 : 1));
  const double epochs = tokens / tokens_in(situation.text);
  // With fewer tokens, Muon's own work or a GPU's launches would take most of a step.
  const double least = situation.fine_tunes ? 256 : std::max(512.0, 6 * model.width);
  const auto ranks = static_cast<double>(situation.ranks);
  const double per_rank = std::max(
      {0.55 * std::sqrt(tokens) / ranks, least / ranks, situation.is_on_gpu ? 2048.0 : 256.0});
  const double batches = std::ceil(per_rank / kLargestBatch);
  // batch_size counts one side.
  const double steps = tokens / (2 * per_rank * ranks);
  PlannedValues values{{"bucket_size", whole(std::max(32768.0, 8 * per_rank * ranks))}};
  values["learning_rate"] =
      two_digits(situation.fine_tunes ? fine_tuning_rate(model)
                                      : 0.006 * std::sqrt(128 / model.width) *
                                            std::min(std::pow(3000 / steps, 0.25), 1.0));
  if (model.counts_tokens) {
    values["batch_size"] = whole(per_rank / batches, 128);
    values["accum_count"] = whole(batches);
  }
  if (model.has_adapters || fits_easily(situation, model.parameters))
    values["average_decay"] = two_digits(std::min(30 / steps, 0.5));
  if (situation.fine_tunes) return values;
  values["weight_decay"] = epochs < 10 ? "0.1" : "0.2";
  // Twins differ by their dropout alone.
  values["dropout"] =
      two_digits(std::clamp(0.055 * std::log2(epochs / 3), model.has_twins ? 0.1 : 0.0, 0.3));
  values["attention_dropout"] = values["activation_dropout"] = "0";
  return values;
}

double trial_seconds(double budget_seconds) {
  return std::clamp(budget_seconds / 100, 1.0, 30.0);
}

SchedulePlan plan_schedule(const Situation& situation, const ScheduleFacts& facts) {
  constexpr double kFewestSteps = 4;
  constexpr double kUsedShare = 0.99;  // Of the time; the rest is for errors of the timing.
  const RunTiming& timing = facts.timing;
  const double pause = timing.validation + timing.save;
  const double of_data = facts.epochs.value_or(most_epochs(situation)) * timing.steps_per_epoch;
  // Validating and saving may take a fiftieth of the time, and a crash may cost half an hour.
  const double length = std::min(facts.seconds, of_data * timing.step);
  const double pauses = std::max(std::clamp(std::floor(length / 50 / pause), 2.0, 20.0),
                                 std::floor(length / std::max(1800.0, 50 * pause)));
  const double last_pauses = pause + (situation.fine_tunes ? timing.validation : 0);
  const double usable = (kUsedShare * facts.seconds) - last_pauses;
  const double of_time = facts.valid_steps ? usable / (timing.step + (pause / *facts.valid_steps))
                                           : (usable - ((pauses - 1) * pause)) / timing.step;
  if (of_time < kFewestSteps && !facts.steps) return {};
  const double wanted = std::max(of_data, kFewestSteps);
  const double least = facts.warmup_steps.value_or(1) + facts.cooldown_steps.value_or(1);
  const double steps = facts.steps.value_or(
      std::max(std::floor(std::min({facts.epochs ? wanted : of_time, wanted, 2e9})), least));
  const double interval = facts.valid_steps.value_or(std::ceil(steps / pauses));
  const double warmup = facts.warmup_steps.value_or(std::min(
      {std::ceil(steps / 16), 2000.0, std::max(steps - facts.cooldown_steps.value_or(1), 0.0)}));
  SchedulePlan plan{.values = {{"train_steps", whole(steps)},
                               {"warmup_steps", fmt::to_string(std::llround(warmup))},
                               {"valid_steps", whole(interval)},
                               {"save_checkpoint_steps", whole(interval)},
                               {"report_every", whole(std::clamp(steps / 20, 1.0, 100.0))}},
                    .steps = std::llround(steps),
                    .seconds = (steps * timing.step) + (std::ceil(steps / interval) * pause),
                    .is_ended_by_data = !facts.steps && !facts.epochs && of_data < of_time};
  if (facts.cools_down) plan.values["cooldown_steps"] = whole(0.8 * (steps - warmup));
  constexpr double kEpochsForBothDirections = 60;
  if (!situation.fine_tunes && facts.reverses &&
      steps >= kEpochsForBothDirections * timing.steps_per_epoch)
    plan.values["bidirectional_steps"] = whole(steps / 2);
  return plan;
}

std::optional<double> steps_for_budget(const PlanSoFar& plan, double budget_seconds) {
  const double rate = plan.steps_done / plan.seconds_spent;
  if (budget_seconds > plan.budget_seconds)
    return std::min(std::floor(plan.steps + ((budget_seconds - plan.budget_seconds) * rate)), 2e9);
  constexpr double kTrainingShare = 0.95;
  const double fitting = std::floor(kTrainingShare * budget_seconds * rate);
  if (fitting >= plan.steps) return plan.steps;
  return fitting > plan.steps_done ? std::optional(fitting) : std::nullopt;
}

void change_length(PlannedValues& values, std::int64_t steps) {
  const auto number = [&](const char* key) { return parse_real(values[key]).value_or(0); };
  const double after_warmup = number("train_steps") - number("warmup_steps");
  for (const char* phase : {"warmup_steps", "bidirectional_steps"})
    values[phase] = fmt::to_string(std::min<std::int64_t>(std::llround(number(phase)), steps / 2));
  const double stretch = (static_cast<double>(steps) - number("warmup_steps")) / after_warmup;
  if (values.contains("cooldown_steps"))
    values["cooldown_steps"] = whole(number("cooldown_steps") * stretch);
  values["train_steps"] = fmt::to_string(steps);
}

Tokens planned_keys(bool with_model) {
  Tokens keys = split_tokens(
      "batch_size accum_count bucket_size learning_rate weight_decay dropout attention_dropout "
      "activation_dropout bidirectional_steps average_decay train_steps "
      "warmup_steps cooldown_steps valid_steps save_checkpoint_steps report_every");
  if (with_model) {
    append_tokens(
        "hidden_size enc_layers dec_layers transformer_ff heads learn_subwords_size "
        "learn_subwords_sample n_sample",
        keys);
  }
  return keys;
}

}  // namespace onmt
