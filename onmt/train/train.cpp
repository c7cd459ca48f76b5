#include "onmt/train/train.h"

#include <fmt/format.h>

#include <csignal>
#include <new>

#include "data/base/paths.h"
#include "data/input/line_reader.h"
#include "onmt/log/progress_bar.h"
#include "onmt/log/units.h"
#include "onmt/ops/dispatch.h"
#include "onmt/runtime/device.h"
#include "onmt/runtime/long_work.h"
#include "onmt/runtime/system_resources.h"
#include "onmt/train/resume/run_start.h"
#include "onmt/train/training_run.h"

namespace onmt {
namespace {

// For data that has its shards and vocabularies, and yet cannot be opened within the budget. It
// returns only if storing the ids may be to blame.
void refuse_vocabularies(const MemoryBudget& budget, const DataOptions& data) {
  const VocabularyOptions& vocabulary = data.vocabulary;
  std::uint64_t tokens = 0;
  for (const Side side : kSides) {
    LineReader reader(File::open(vocabulary.files[side]));
    for (std::string_view line; reader.next_unchecked(line);) {
    }
    const std::size_t most = vocabulary.limits[side].max_size;
    tokens += most == 0 ? reader.lines_read() : std::min(reader.lines_read(), most);
  }
  if (data.pretokenizes && least_run_bytes(tokens) <= budget.limit()) return;
  throw UsageError(
      fmt::format("the vocabularies of {} tokens in all do not fit in {}; with them the program "
                  "needs {} before "
                  "any model. Give it more memory, or lower src_vocab_size and tgt_vocab_size",
                  tokens, budget.describe(), format_bytes(least_run_bytes(tokens))));
}

// Preprocessing allocates on the heap and not from the tensors' pool, so the operating system has
// to enforce the limit.
void preprocess_within(const MemoryBudget& budget, const DataOptions& data,
                       const std::function<void()>& work) {
  const LongWork preprocessing;
  if (!budget.is_for_host()) {
    work();
    return;
  }
  const std::uint64_t left = budget.left_beside(resident_bytes());
  // The threads are judged by the plan, which may have fewer.
  if (left < compute_overhead_bytes() - thread_reserve_bytes()) {
    throw UsageError(
        fmt::format("the program needs {} before any model or data, and must stay within {}; give "
                    "it more memory",
                    format_bytes(least_run_bytes(0)), budget.describe()));
  }
  try {
    // The system does not count the pages of code that this work brings in.
    const GrowthLimit limit(left - (4 * kMebibyte));
    work();
  } catch (const std::bad_alloc&) {
    if (is_preprocessed(data)) refuse_vocabularies(budget, data);
    throw UsageError(
        fmt::format("preprocessing does not fit in {}; run onmt-preprocess with this recipe first, "
                    "where there is more memory",
                    budget.describe()));
  }
}

void check_disk_space(TrainingRun& training, const RunFolder& folder) {
  const RunOptions& run = training.options.run;
  const LongWork probing;
  const auto to_go = training.work_to_go();

  const auto files = most_checkpoints(run, to_go ? std::optional(to_go->saves) : std::nullopt);
  const std::uint64_t bytes = tensor_file_bytes(training.checkpoint());
  try {
    folder.check_space(bytes, files.value_or(1));
  } catch (const UsageError&) {
    if (run.is_dry) throw;
    // keep_checkpoint may have been lowered to make room.
    folder.prune(training.state);
    folder.check_space(bytes, files.value_or(1));
  }
}

// `end` comes with the recipe's options.
void train_as_rank(const RecipeSource& source, TrainingEnd& end, Ranks& ranks,
                   const Stopwatch& invocation) {
  TrainOptions& options = end.options;
  const std::optional<double> max_time = options.run.max_seconds;  // A plan may lower it.
  const auto folder = ranks.is_first() ? std::make_unique<RunFolder>(options.run) : nullptr;
  if (const auto& dump = options.validation.dump_folder; dump && folder)
    require_writable_folder(*dump / "preds", "dump_preds");
  if (const auto& events = options.run.tensorboard_folder; events && folder)
    require_writable_folder(*events / "events", "tensorboard_log_dir");
  const Device device = ranks.set_up_devices(options.device);
  ops::start_kernels(device, options.device.kernels);
  const MemoryBudget budget(options.device.memory_limit, device, ranks.neighbours(),
                            ranks.count() > 1);
  if (const auto& outline = options.run.outline) {
    if (folder) plan_from_outline(options, *outline, budget, device);
    ranks.agree_on_stop();
    return;
  }
  const RunSetting setting{.ranks = ranks,
                           .device = device,
                           .budget = budget,
                           .folder = folder.get(),
                           .invocation = invocation,
                           .preprocess = [&](const DataOptions& data, const auto& work) {
                             preprocess_within(budget, data, work);
                           }};
  RunStart start =
      options.run.plans_itself ? plan_run(source, setting, options) : setting.start(options);
  const Stopwatch since_preprocessing;
  TrainingRun training(options, std::move(start), budget, device, ranks);
  // What would fail hours into the run should fail here.
  if (options.run.is_dry || reason_for_completion(options.run, training.state).empty()) {
    if (folder) check_disk_space(training, *folder);
    training.probe_memory();
  }
  // No work starts until every rank has passed its checks.
  ranks.agree_on_stop();
  as_started_work([&] {
    if (options.run.is_dry) {
      dry_run(training, folder.get(), since_preprocessing.seconds());
      return;
    }
    end.signal = run_training_loop(training, folder.get(), invocation);
    end.is_finished =
        end.signal == 0 && (max_time != options.run.max_seconds ||
                            !reason_for_completion(options.run, training.state).empty());
  });
}

}  // namespace

TrainingEnd train(const RecipeSource& source, const Stopwatch& invocation) {
  const Heartbeat heartbeat;
  Recipe recipe = source.recipe;
  TrainingEnd end{.options = source.resolve(recipe)};
  // Ctrl-C also ends a `tee` that reads the log, and the run has yet to save.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  const RankOptions of_ranks = end.options.ranks;
  Ranks ranks(of_ranks);
  ranks.run_to_end([&] { train_as_rank(source, end, ranks, invocation); });
  return end;
}

}  // namespace onmt
