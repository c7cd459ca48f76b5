#pragma once

#include <cstdint>
#include <optional>

#include "onmt/train/options/train_options.h"

// Counts the steps, validations and checkpoints that a run still has before it.
namespace onmt {

struct RemainingWork {
  std::int64_t steps = 0;
  std::int64_t validations = 0;
  // At most, since each validation may be the best. Saves by the clock are not counted.
  std::int64_t saves = 0;

  bool operator==(const RemainingWork&) const = default;
};

// What follows `step`. Nothing if the run has no last step.
std::optional<RemainingWork> remaining_work(const RunOptions& run, std::int64_t step,
                                            std::optional<std::int64_t> last_step, bool validates,
                                            double steps_per_epoch = 1);

// The most checkpoints that are on disk at once. Nothing if neither keep_checkpoint nor the number
// of saves limits them.
std::optional<std::int64_t> most_checkpoints(const RunOptions& run,
                                             std::optional<std::int64_t> saves);

}  // namespace onmt
