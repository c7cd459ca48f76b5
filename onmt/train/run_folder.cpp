#include "onmt/train/run_folder.h"

#include <ranges>
#include <utility>

#include "data/errors.h"
#include "data/paths.h"
#include "onmt/checkpoint/checkpoint_paths.h"
#include "onmt/log/log.h"

namespace onmt {
namespace {

File lock_prefix(const Path& save_model) {
  require_writable_folder(save_model, "save_model");
  File file = File::append(with_suffix(save_model, ".train.lock"));
  if (!file.lock(/*wait=*/false)) {
    throw UsageError(
        fmt::format("save_model: another onmt-train is writing {}; wait for it, or "
                    "choose another prefix",
                    save_model.string()));
  }
  return file;
}

}  // namespace

RunFolder::RunFolder(const RunOptions& options)
    : save_model_(options.save_model),
      keep_(options.keep_checkpoints),
      lock_(lock_prefix(save_model_)) {
  remove_unfinished_checkpoints(save_model_);
}

std::optional<TensorFile> RunFolder::newest_whole_checkpoint() const {
  const auto steps = checkpoint_steps(save_model_);
  for (const std::int64_t step : steps | std::views::reverse) {
    try {
      TensorFile file(checkpoint_path(save_model_, step));
      file.verify();
      return file;
    } catch (const DataError& error) {
      if (step == steps.front()) {
        throw DataError(
            fmt::format("{}. There is no earlier checkpoint to continue from; remove it, "
                        "or choose another save_model",
                        error.what()));
      }
      log::warning("{}. Trying the checkpoint before it", error.what());
    }
  }
  return std::nullopt;
}

void RunFolder::save(TensorFileContent content, const RunState& state) const {
  const Path path = checkpoint_path(save_model_, state.step);
  log::info("Saving checkpoint {}", path.string());
  state.add_to(content);
  write_tensor_file(path, std::move(content));
  tidy(state);
}

void RunFolder::tidy(const RunState& state) const {
  const bool has_best = state.best && path_exists(checkpoint_path(save_model_, state.best->step));
  const auto best = has_best ? std::optional(state.best->step) : std::nullopt;
  mark_best_checkpoint(save_model_, best);
  if (!keep_) return;
  auto steps = checkpoint_steps(save_model_);
  // Later ones are damaged files that this run stepped back from.
  std::erase_if(steps, [&](std::int64_t step) { return step > state.step; });
  for (const std::int64_t step : steps | std::views::reverse | std::views::drop(*keep_)) {
    if (step != best) remove_file(checkpoint_path(save_model_, step));
  }
}

}  // namespace onmt
