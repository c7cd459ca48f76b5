#include "onmt/train/optim/schedule.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace onmt {
namespace {

double stepwise_factor(const ScheduleOptions& schedule, std::int64_t step) {
  const std::int64_t cuts =
      std::max<std::int64_t>(step - schedule.start_decay_steps + schedule.decay_steps, 0) /
      schedule.decay_steps;
  return std::pow(schedule.decay, static_cast<double>(cuts));
}

std::int64_t cooldown_of(const ScheduleOptions& schedule) {
  return schedule.cooldown_steps.value_or(std::max<std::int64_t>(schedule.last_step / 5, 1));
}

double factor(const ScheduleOptions& schedule, std::int64_t step) {
  using enum DecayMethod;
  const auto warmup = static_cast<double>(schedule.warmup_steps);
  const double progress = static_cast<double>(step) / std::max(warmup, 1.0);
  const double peaked = std::min(progress, 1 / std::sqrt(progress));
  const double scaled =
      peaked / std::sqrt(std::max(warmup, 1.0) * static_cast<double>(schedule.hidden_size));
  switch (schedule.method) {
    case stepwise:
      return stepwise_factor(schedule, step);
    case noam:
      return scaled;
    case noam_stepwise:
      return scaled * stepwise_factor(schedule, step);
    case rsqrt:
      return 1 / std::sqrt(std::max(static_cast<double>(step), warmup));
    case inverse_sqrt:
      return peaked;
    case wsd: {
      // It reaches 0 just after the last step, so that no step is wasted.
      const auto left =
          static_cast<double>(std::max<std::int64_t>(schedule.last_step + 1 - step, 0));
      return std::min({progress, 1.0, left / static_cast<double>(cooldown_of(schedule) + 1)});
    }
    case cosine:
      break;
  }
  if (progress < 1) return progress;
  const double done =
      (static_cast<double>(step) - warmup) / (static_cast<double>(schedule.last_step) - warmup);
  return (1 + std::cos(std::numbers::pi * std::min(done, 1.0))) / 2;
}

}  // namespace

double learning_rate(const ScheduleOptions& schedule, std::int64_t step) {
  return schedule.learning_rate * factor(schedule, step);
}

std::string describe_schedule(const ScheduleOptions& schedule) {
  const std::string cuts =
      fmt::format(", times {:g} at step {} and every {} steps after", schedule.decay,
                  schedule.start_decay_steps, schedule.decay_steps);
  if (schedule.method == DecayMethod::stepwise)
    return fmt::format("{:g}{}", schedule.learning_rate, cuts);
  const std::int64_t peak = std::max<std::int64_t>(schedule.warmup_steps, 1);
  if (schedule.method == DecayMethod::wsd) {
    return fmt::format("wsd, with {:.3g} from step {} to {}", schedule.learning_rate, peak,
                       std::max(schedule.last_step - cooldown_of(schedule), peak));
  }
  return fmt::format("{}, with {:.3g} at step {}{}", name_of(schedule.method),
                     learning_rate(schedule, peak), peak,
                     schedule.method == DecayMethod::noam_stepwise ? cuts : "");
}

}  // namespace onmt
