#include "onmt/train/schedule.h"

#include <algorithm>
#include <cmath>

namespace onmt {

double learning_rate(const ScheduleOptions& schedule, std::int64_t step) {
  if (schedule.method == DecayMethod::stepwise) {
    const std::int64_t cuts =
        std::max<std::int64_t>(step - schedule.start_decay_steps + schedule.decay_steps, 0) /
        schedule.decay_steps;
    return schedule.learning_rate * std::pow(schedule.decay, static_cast<double>(cuts));
  }
  const auto warmup = static_cast<double>(schedule.warmup_steps);
  const double progress = static_cast<double>(step) / warmup;
  const double rate = schedule.learning_rate * std::min(progress, 1 / std::sqrt(progress));
  if (schedule.method == DecayMethod::inverse_sqrt) return rate;
  return rate / std::sqrt(warmup * static_cast<double>(schedule.hidden_size));
}

}  // namespace onmt
