#pragma once

#include <cstdint>

#include "onmt/train/train_options.h"

namespace onmt {

// `step` is the number of the update, from 1.
double learning_rate(const ScheduleOptions& schedule, std::int64_t step);

// For the log.
std::string describe_schedule(const ScheduleOptions& schedule);

}  // namespace onmt
