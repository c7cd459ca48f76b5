#pragma once

#include <cstdint>
#include <optional>

#include "onmt/train/train_options.h"

namespace onmt {

// What lies between a step and the last one. There are no counts if the run has no last step.
struct RemainingWork {
  std::int64_t steps = 0;
  std::int64_t validations = 0;
  // At most, since each validation may be the best. Saves by the clock are not counted.
  std::int64_t saves = 0;

  bool operator==(const RemainingWork&) const = default;
};

std::optional<RemainingWork> remaining_work(const RunOptions& run, std::int64_t step,
                                          std::optional<std::int64_t> last_step, bool validates,
                                          double steps_per_epoch = 1);

// The most checkpoints that are on disk at once, after that many saves, if that is known.
std::optional<std::int64_t> most_checkpoints(const RunOptions& run,
                                             std::optional<std::int64_t> saves);

}  // namespace onmt
