#include "onmt/train/resume/run_folder.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "data/base/atomic_file.h"
#include "data/base/errors.h"
#include "data/base/paths.h"
#include "onmt/formats/checkpoint/checkpoint_paths.h"
#include "onmt/log/log.h"
#include "onmt/log/units.h"
#include "onmt/runtime/long_work.h"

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

// Nothing is ever committed under this name; the next run removes what a killed one leaves.
Path probe_path(const Path& save_model) {
  return checkpoint_path(save_model, 0);
}

// A file that cannot be read is nobody's, so it is never removed.
bool belongs_to(const Path& checkpoint, const RunState& state) {
  try {
    return RunState::read(TensorFile(checkpoint)).run_id == state.run_id;
  } catch (const UsageError&) {
    return false;
  }
}

}  // namespace

void refuse_damaged_run(const DataError& of_oldest) {
  throw DataError(
      fmt::format("{}. There is no earlier checkpoint to continue from; remove it, or choose "
                  "another save_model",
                  of_oldest.what()));
}

RunFolder::RunFolder(const RunOptions& options)
    : save_model_(options.save_model),
      keep_(options.keep_checkpoints),
      lock_(lock_prefix(save_model_)) {
  remove_unfinished_checkpoints(save_model_);
  for (const std::int64_t step : checkpoint_steps(save_model_)) steps_.insert(step);
}

std::optional<TensorFile> RunFolder::newest_whole_checkpoint() const {
  const auto steps = checkpoint_steps(save_model_);
  for (const std::int64_t step : steps | std::views::reverse) {
    try {
      TensorFile file(checkpoint_path(save_model_, step));
      file.verify();
      return file;
    } catch (const DataError& error) {
      if (step == steps.front()) refuse_damaged_run(error);
      log::warning("{}. Trying the checkpoint before it", error.what());
    }
  }
  return std::nullopt;
}

void RunFolder::check_space(std::uint64_t checkpoint_bytes, std::int64_t count) const {
  const Path folder = folder_of(save_model_);
  try {
    AtomicFile(probe_path(save_model_)).allocate(checkpoint_bytes);
  } catch (const IoError& error) {
    throw UsageError(fmt::format(
        "save_model: {} cannot take a checkpoint of {} ({}); make room, or choose another place",
        folder.string(), format_bytes(checkpoint_bytes), error.what()));
  }
  // Checkpoints that are there already will make way for new ones.
  if (keep_) count -= std::min(count, std::ssize(checkpoint_steps(save_model_)));
  const std::uint64_t needed = checkpoint_bytes * static_cast<std::uint64_t>(count);
  std::error_code unknown;
  const std::uint64_t free = std::filesystem::space(folder, unknown).available;
  if (free >= needed) return;
  log::warning(
      "This run's checkpoints may take {} more, and {} has {} free; make room, or lower "
      "keep_checkpoint",
      format_bytes(needed), folder.string(), format_bytes(free));
}

double RunFolder::seconds_to_write(std::uint64_t bytes) const {
  const std::uint64_t mebibytes = std::clamp<std::uint64_t>(bytes / kMebibyte, 1, 64);
  const std::string part(kMebibyte, 'x');
  AtomicFile file(probe_path(save_model_));
  const Stopwatch watch;
  for (std::uint64_t written = 0; written < mebibytes; ++written) file.write(part);
  file.finish();
  return watch.seconds() * static_cast<double>(bytes) / static_cast<double>(mebibytes * kMebibyte);
}

void RunFolder::set_aside_checkpoints(std::int64_t first_step, std::string_view suffix) const {
  for (const std::int64_t step : checkpoint_steps(save_model_)) {
    if (step < first_step) continue;
    const Path path = checkpoint_path(save_model_, step);
    Path aside = with_suffix(path, suffix);
    while (path_exists(aside)) aside += "~";
    rename_file(path, aside);
    steps_.erase(step);
    foreign_steps_.erase(step);
    log::warning("Renamed {} to {}", path.string(), aside.string());
  }
}

void RunFolder::save(const TensorFileContent& content, const RunState& state) const {
  const Path path = checkpoint_path(save_model_, state.step);
  log::info("Saving checkpoint {}", path.string());
  write_tensor_file(path, content);
  steps_.insert(state.step);
  mark_best(state);
}

void RunFolder::mark_best(const RunState& state) const {
  const bool has_best = state.best && path_exists(checkpoint_path(save_model_, state.best->step));
  mark_best_checkpoint(save_model_, has_best ? std::optional(state.best->step) : std::nullopt);
}

void RunFolder::prune(const RunState& state) const {
  if (!keep_) return;
  const auto later =
      static_cast<std::size_t>(std::distance(steps_.upper_bound(state.step), steps_.end()));
  auto step = steps_.begin();
  for (std::size_t count = steps_.size() - later; count > *keep_; --count) {
    const std::int64_t number = *step++;
    if ((state.best && state.best->step == number) || foreign_steps_.contains(number)) continue;
    const Path path = checkpoint_path(save_model_, number);
    if (path_exists(path) && !belongs_to(path, state)) {
      foreign_steps_.insert(number);
      continue;
    }
    remove_file(path);
    steps_.erase(number);
  }
}

Saver::Saver(const RunFolder* folder, const RunState& state,
             std::function<TensorFileContent()> checkpoint)
    : folder_(folder),
      state_(state),
      checkpoint_(std::move(checkpoint)),
      saved_step_(state_.step),
      first_save_of_weights_(state_.step) {
  if (folder_ == nullptr) return;
  folder_->set_aside_checkpoints(state_.step + 1, kDamagedSuffix);
  folder_->mark_best(state_);
}

void Saver::save() {
  if (folder_ == nullptr) return;
  const LongWork saving;
  if (saved_step_ == state_.step) {
    folder_->mark_best(state_);
    return;
  }
  is_saving_ = true;
  folder_->save(checkpoint_(), state_);
  is_saving_ = false;
  saved_step_ = state_.step;
  first_save_of_weights_ = first_save_of_weights_.value_or(saved_step_);
  since_save_ = {};
}

void Saver::note_update() {
  if (first_save_of_weights_) prune();
  first_save_of_weights_.reset();
}

void Saver::prune() {
  if (folder_ == nullptr) return;
  const LongWork removing;
  folder_->prune(state_);
}

void Saver::set_aside_current_weights() const {
  if (folder_ == nullptr || !first_save_of_weights_) return;
  folder_->set_aside_checkpoints(*first_save_of_weights_, kDivergedSuffix);
  folder_->mark_best(state_);
}

}  // namespace onmt
