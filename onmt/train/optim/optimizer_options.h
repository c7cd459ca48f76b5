#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/options/settings.h"
#include "onmt/train/optim/optimizer_table.h"

// Reads the options that say how gradients change the weights: the optimizer's, the learning rate's
// and the moving average's. The functions that take settings warn of options without effect.
namespace onmt {

enum class DecayMethod : std::uint8_t {
  stepwise,
  noam,
  noam_stepwise,
  rsqrt,
  inverse_sqrt,
  cosine,
  wsd  // Warm-up, stable, decay.
};
template <>
inline constexpr std::string_view kNames<DecayMethod> =
    "none noam noamwd rsqrt inverse_sqrt cosine wsd";

struct ScheduleOptions {
  DecayMethod method = DecayMethod::stepwise;
  double learning_rate = 1;
  std::int64_t warmup_steps = 4000;
  std::int64_t hidden_size = 512;  // For noam.
  double decay = 0.5;              // This and the next two are for stepwise.
  std::int64_t start_decay_steps = 50000;
  std::int64_t decay_steps = 10000;
  std::int64_t last_step = 0;                  // For cosine and wsd; above warmup_steps.
  std::optional<std::int64_t> cooldown_steps;  // For wsd.
};

struct WeightAverageOptions {
  double decay = 0;  // The weight of the newest values; 0 keeps no average.
  std::int64_t every = 1;
};

std::vector<OptionSpec> optimizer_rows();  // With the schedule's.
std::vector<OptionSpec> average_decay_rows();

OptimizerOptions optimizer_options(const Settings& settings);
WeightAverageOptions average_decay_options(const Settings& settings);
// Throws UsageError if the warm-up or the run's length does not suit the method.
ScheduleOptions schedule_options(const Settings& settings, std::int64_t hidden_size,
                                 std::optional<std::int64_t> train_steps);

// The optimizer's own name for a value of `optim`, which may be an alias. Empty if there is none.
std::string_view optimizer_named(std::string_view optim);

// The keys that train_from inherits with the optimizer, separated by spaces.
std::string optimizer_keys();

}  // namespace onmt
