#include "onmt/train/train.h"

#include <fmt/format.h>

#include <algorithm>
#include <new>

#include "onmt/device/device.h"
#include "onmt/device/system_memory.h"
#include "onmt/log/units.h"
#include "onmt/train/dry_run.h"
#include "onmt/train/remainder.h"
#include "onmt/train/run_start.h"
#include "onmt/train/trainer.h"

namespace onmt {
namespace {

// Preprocessing lives on the heap, so here the system enforces the limit.
RunStart find_start_within(const MemoryBudget& budget, const TrainOptions& options,
                           const RunFolder& folder) {
  // Under a limit that no model fits in, go on to the message that gives the sizes.
  constexpr std::uint64_t kLeast = 96 * kMebibyte;
  try {
    const GrowthLimit limit(std::max(budget.left_beside(resident_bytes()), kLeast));
    return find_start(options, folder);
  } catch (const std::bad_alloc&) {
    throw UsageError(
        fmt::format("preprocessing does not fit in {}; run onmt-preprocess with this recipe first, "
                    "where there is more memory",
                    budget.describe()));
  }
}

// What would fail hours into the run should fail here.
void rehearse(const RunOptions& run, const RunFolder& folder, Learner& learner) {
  const auto remainder =
      remainder_of_run(run, learner.state().step, learner.validation_set().has_value());
  const auto files =
      most_checkpoints(run, remainder ? std::optional(remainder->saves) : std::nullopt);
  folder.check_space(tensor_file_bytes(learner.checkpoint()), files.value_or(1));
  learner.rehearse();
}

}  // namespace

int train(const TrainOptions& options) {
  const Stopwatch invocation;
  const RunFolder folder(options.run);
  const at::ScalarType operand_type = set_up_device(options.device);
  const MemoryBudget budget(options.device.memory_limit);
  Learner learner(options, find_start_within(budget, options, folder), budget, operand_type);
  if (options.run.is_dry || reason_for_completion(options.run, learner.state()).empty()) {
    rehearse(options.run, folder, learner);
  }
  return as_started_work([&] {
    if (!options.run.is_dry) return Trainer(options, folder, learner, invocation).run();
    dry_run(options, folder, learner, invocation);
    return 0;
  });
}

}  // namespace onmt
