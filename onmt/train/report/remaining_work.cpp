#include "onmt/train/report/remaining_work.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace onmt {

std::optional<RemainingWork> remaining_work(const RunOptions& run, std::int64_t step,
                                            std::optional<std::int64_t> last_step, bool validates,
                                            double steps_per_epoch) {
  if (!last_step) return std::nullopt;
  const std::int64_t last = *last_step;
  if (step >= last) return RemainingWork{};
  const auto before_last = [&](std::int64_t interval) {
    return interval > 0 ? ((last - 1) / interval) - (step / interval) : 0;
  };
  const std::int64_t valid_steps = validates ? run.valid_steps : 0;
  const auto by_epochs = [&](std::uint64_t interval) -> std::int64_t {
    if (interval == 0) return 0;
    const double steps = std::max(static_cast<double>(interval) * steps_per_epoch, 1.0);
    return std::llround(static_cast<double>(last - step) / steps);
  };
  const std::int64_t of_epochs = validates ? by_epochs(run.valid_epochs) : 0;
  return RemainingWork{.steps = last - step,
                       .validations = validates ? before_last(valid_steps) + of_epochs + 1 : 0,
                       .saves = before_last(run.save_steps) + before_last(valid_steps) -
                                before_last(std::lcm(run.save_steps, valid_steps)) +
                                std::max(of_epochs, by_epochs(run.save_epochs)) + 1};
}

std::optional<std::int64_t> most_checkpoints(const RunOptions& run,
                                             std::optional<std::int64_t> saves) {
  if (!run.keep_checkpoints) return saves;
  // Beside those that are kept: the best, and the one being written.
  const auto most = static_cast<std::int64_t>(*run.keep_checkpoints) + 2;
  return std::min(most, saves.value_or(most));
}

}  // namespace onmt
