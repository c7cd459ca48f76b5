#pragma once

#include <cstdint>
#include <string>

#include "onmt/train/optim/optimizer_options.h"

// The two numbers that change from update to update: the learning rate, and fp16's loss scale.
namespace onmt {

// `step` is the number of the update, from 1.
double learning_rate(const ScheduleOptions& schedule, std::int64_t step);

// The schedule in a few words, for the log.
std::string describe_schedule(const ScheduleOptions& schedule);

// In fp16 the loss is multiplied by this, or small gradients would round to zero. It stays just
// below the size at which they overflow.
struct LossScale {
  static constexpr double kLeast = 0x1p-8;
  static constexpr double kMost = 0x1p24;
  static constexpr std::int64_t kUpdatesPerDoubling = 2000;

  double value = 0x1p16;
  std::int64_t updates = 0;  // Since it last changed.

  // After an overflow. Returns false if it can go no lower.
  bool halve() {
    if (value <= kLeast) return false;
    *this = {.value = value / 2};
    return true;
  }

  void note_update() {
    if (++updates >= kUpdatesPerDoubling && value < kMost) *this = {.value = value * 2};
  }
};

}  // namespace onmt
