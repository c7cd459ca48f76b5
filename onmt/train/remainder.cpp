#include "onmt/train/remainder.h"

#include <algorithm>
#include <numeric>

namespace onmt {

std::optional<Remainder> remainder_of_run(const RunOptions& run, std::int64_t step,
                                          std::optional<std::int64_t> last_step, bool validates) {
  if (!last_step) return std::nullopt;
  const std::int64_t last = *last_step;
  if (step >= last) return Remainder{};
  const auto before_last = [&](std::int64_t interval) {
    return interval > 0 ? ((last - 1) / interval) - (step / interval) : 0;
  };
  const std::int64_t valid_steps = validates ? run.valid_steps : 0;
  return Remainder{.steps = last - step,
                   .validations = validates ? before_last(valid_steps) + 1 : 0,
                   .saves = before_last(run.save_steps) + before_last(valid_steps) -
                            before_last(std::lcm(run.save_steps, valid_steps)) + 1};
}

std::optional<std::int64_t> most_checkpoints(const RunOptions& run,
                                             std::optional<std::int64_t> saves) {
  if (!run.keep_checkpoints) return saves;
  // Beside those that are kept: the best, and the one being written.
  const auto most = static_cast<std::int64_t>(*run.keep_checkpoints) + 2;
  return std::min(most, saves.value_or(most));
}

}  // namespace onmt
