#include "onmt/train/train.h"

#include <fmt/format.h>

#include <csignal>
#include <new>

#include "data/base/paths.h"
#include "onmt/runtime/device.h"
#include "onmt/runtime/progress.h"
#include "onmt/runtime/system_memory.h"
#include "onmt/log/units.h"
#include "onmt/train/report/dry_run.h"
#include "onmt/train/resume/broadcast_start.h"
#include "onmt/train/report/remaining_work.h"
#include "onmt/train/resume/run_start.h"
#include "onmt/train/trainer.h"

namespace onmt {
namespace {

// Preprocessing lives on the heap, so here the system enforces the limit.
RunStart find_start_within(const MemoryBudget& budget, const TrainOptions& options,
                           const RunFolder& folder) {
  const LongWork preprocessing;
  if (!budget.is_for_host()) return find_start(options, folder);
  const std::uint64_t left = budget.left_beside(resident_bytes());
  if (left < compute_overhead_bytes()) {
    throw UsageError(
        fmt::format("the program needs {} before any model or data, and must stay within {}; give "
                    "it more memory",
                    format_bytes(resident_bytes() + compute_overhead_bytes()), budget.describe()));
  }
  try {
    const GrowthLimit limit(left);
    return find_start(options, folder);
  } catch (const std::bad_alloc&) {
    throw UsageError(
        fmt::format("preprocessing does not fit in {}; run onmt-preprocess with this recipe first, "
                    "where there is more memory",
                    budget.describe()));
  }
}

void check_space(const RunOptions& run, const RunFolder& folder, Learner& learner) {
  const LongWork probing;
  const auto remainder =
      remaining_work(run, learner.state().step, learner.last_step(),
                       !learner.validation_sets().empty(), learner.steps_per_epoch());
  const auto files =
      most_checkpoints(run, remainder ? std::optional(remainder->saves) : std::nullopt);
  const std::uint64_t bytes = tensor_file_bytes(learner.checkpoint());
  try {
    folder.check_space(bytes, files.value_or(1));
  } catch (const UsageError&) {
    if (run.is_dry) throw;
    // keep_checkpoint may have been lowered to make room.
    folder.prune(learner.state());
    folder.check_space(bytes, files.value_or(1));
  }
}

int train_as_rank(const TrainOptions& options, Ranks& ranks, const Stopwatch& invocation) {
  const auto folder = ranks.is_first() ? std::make_unique<RunFolder>(options.run) : nullptr;
  if (const auto& dump = options.validation.dump_folder; dump && folder)
    require_writable_folder(*dump / "preds", "dump_preds");
  if (const auto& events = options.run.tensorboard_folder; events && folder)
    require_writable_folder(*events / "events", "tensorboard_log_dir");
  const Device device = ranks.set_up_devices(options.device);
  const MemoryBudget budget(options.device.memory_limit, device, ranks.neighbours(),
                            ranks.count() > 1);
  RunStart start = broadcast_start(
      ranks, options,
      folder ? std::optional(find_start_within(budget, options, *folder)) : std::nullopt);
  const Stopwatch since_preprocessing;
  Learner learner(options, std::move(start), budget, device, ranks);
  // What would fail hours into the run should fail here.
  if (options.run.is_dry || reason_for_completion(options.run, learner.state()).empty()) {
    if (folder) check_space(options.run, *folder, learner);
    learner.rehearse();
  }
  // No work starts until every rank has passed its checks.
  ranks.agree_on_stop();
  return as_started_work([&] {
    if (!options.run.is_dry) return Trainer(options, folder.get(), learner, invocation).run();
    dry_run(options, folder.get(), learner, since_preprocessing.seconds());
    return 0;
  });
}

}  // namespace

int train(const TrainOptions& options) {
  const Stopwatch invocation;
  // Ctrl-C also ends a `tee` that reads the log, and the run has yet to save.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  Ranks ranks(options.ranks);
  int signal = 0;
  ranks.run_to_end([&] { signal = train_as_rank(options, ranks, invocation); });
  return signal;
}

}  // namespace onmt
