#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "data/base/text.h"

// The rules of `preset: auto`, as functions of measured numbers alone. They apply in this order:
// the model and its vocabulary, how it learns, and, once steps have been timed, the schedule.
// docs/planning.md states them, with the measurements behind them.
namespace onmt {

// Recipe keys with their values.
using PlannedValues = std::map<std::string, std::string>;

// The training corpora together, with both sides.
struct TextFacts {
  double pairs = 0;
  double bytes = 0;
};

struct Situation {
  TextFacts text;
  double seconds = 0;           // What is left of the budget; infinite without one.
  double flops_per_second = 0;  // In matrix products, on all ranks together.
  std::uint64_t memory_bytes = 0;
  std::size_t ranks = 1;
  bool is_on_gpu = false;
  bool fine_tunes = false;
  bool is_student = false;  // The model is to have a deep encoder and a shallow decoder.
};

// In what the situation lies outside the measurements, as in "on a GPU"; empty if it does not.
std::string beyond_measurements(const Situation& situation);

struct ModelSize {
  std::int64_t width = 0;
  std::int64_t encoder_layers = 0;
  std::int64_t decoder_layers = 0;
  std::int64_t feed_forward = 0;
};

// `stated_width` and `stated_heads` are the user's, or 0.
ModelSize model_size_for(const Situation& situation, std::int64_t stated_width = 0);
PlannedValues plan_model(const ModelSize& size, std::int64_t stated_heads = 0);

// The subwords to learn beyond single characters, and the text to learn them from, in whole MiB.
double merges_for(const Situation& situation, const ModelSize& size);
std::uint64_t subword_sample_bytes(double merges);

// The model that is to train, whoever chose it.
struct ModelFacts {
  double parameters = 0;
  double width = 0;
  bool has_adapters = false;
  bool has_twins = false;     // R-Drop is on.
  bool counts_tokens = true;  // batch_type is tokens.
};

// The batch, the learning rate and the regularisation.
PlannedValues plan_learning(const Situation& situation, const ModelFacts& model);

// How long to time steps for.
double trial_seconds(double budget_seconds);

// How long the parts of a run take, in seconds.
struct RunTiming {
  double step = 0;
  double validation = 0;
  double save = 0;
  double steps_per_epoch = 0;
};

struct ScheduleFacts {
  RunTiming timing;
  double seconds = 0;  // What is left of the budget now.
  // What the user has stated.
  std::optional<double> steps;
  std::optional<double> epochs;
  std::optional<double> warmup_steps;
  std::optional<double> cooldown_steps;
  std::optional<double> valid_steps;
  bool cools_down = true;  // decay_method is wsd.
  bool reverses = true;    // The data allows bidirectional_steps.
};

struct SchedulePlan {
  PlannedValues values;
  std::int64_t steps = 0;  // 0 if the time is too short for any training.
  double seconds = 0;
  bool is_ended_by_data = false;  // The time would have allowed more steps.
};

SchedulePlan plan_schedule(const Situation& situation, const ScheduleFacts& facts);

// A run that has begun, and the budget that it was planned for.
struct PlanSoFar {
  double steps = 0;
  double budget_seconds = 0;
  double steps_done = 0;
  double seconds_spent = 0;  // On those steps.
};

// Its length under another budget, or nothing if that is used up.
std::optional<double> steps_for_budget(const PlanSoFar& plan, double budget_seconds);

// Gives a plan another train_steps. The cool-down keeps its share of the steps after the warm-up,
// and the opening phases end by the middle.
void change_length(PlannedValues& values, std::int64_t steps);

// Every key that the rules may set.
Tokens planned_keys(bool with_model);

}  // namespace onmt
