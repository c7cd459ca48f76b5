#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string_view>

#include "data/base/errors.h"
#include "onmt/formats/checkpoint/tensor_file.h"
#include "onmt/log/units.h"
#include "onmt/train/options/train_options.h"
#include "onmt/train/resume/run_state.h"

// Keeps a run's checkpoints on disk: finding the newest, saving, marking the best, and pruning.
namespace onmt {

inline constexpr std::string_view kDamagedSuffix = ".damaged";
inline constexpr std::string_view kDivergedSuffix = ".diverged";

// For a run whose checkpoints are all damaged. Throws DataError.
[[noreturn]] void refuse_damaged_run(const DataError& of_oldest);

// The checkpoints under one save_model prefix, which this process alone may change while it holds
// the object. Only rank 0 has one, and only its training thread calls it.
class RunFolder {
 public:
  // Throws UsageError if the folder cannot be written or a live run is using the prefix.
  explicit RunFolder(const RunOptions& options);

  // The newest checkpoint that verifies, or nothing if there are none at all. Throws DataError if
  // all are damaged, since starting over would overwrite them.
  [[nodiscard]] std::optional<TensorFile> newest_whole_checkpoint() const;

  // Throws UsageError unless a checkpoint of this size can be written now. Warns if there is no
  // room for `count` of them.
  void check_space(std::uint64_t checkpoint_bytes, std::int64_t count) const;
  // Times a sample, and leaves nothing behind.
  [[nodiscard]] double seconds_to_write(std::uint64_t bytes) const;

  // Renames the checkpoints from `first_step` on, so that none is continued from or overwritten.
  void set_aside_checkpoints(std::int64_t first_step, std::string_view suffix) const;

  // Writes the checkpoint of state.step, then marks the best.
  void save(const TensorFileContent& content, const RunState& state) const;
  // Points {save_model}.best at the state's best.
  void mark_best(const RunState& state) const;
  // Removes this run's checkpoints beyond keep_checkpoint, but for the best and any after
  // state.step.
  void prune(const RunState& state) const;

 private:
  Path save_model_;
  std::optional<std::size_t> keep_;
  File lock_;
  // The steps on disk, so that a save need not list the folder; and those of them that turned out
  // to be another run's.
  mutable std::set<std::int64_t> steps_;
  mutable std::set<std::int64_t> foreign_steps_;
};

// Saves checkpoints as a run goes on. The update that ruins a model has a finite loss itself, so a
// checkpoint pushes older ones out only once its weights have been seen to work. The training loop
// owns it.
class Saver {
 public:
  // The folder and the state outlive this object. Without a folder, as on all ranks but the first,
  // it does nothing.
  Saver(const RunFolder* folder, const RunState& state,
        std::function<TensorFileContent()> checkpoint);

  [[nodiscard]] double seconds_since_save() const { return since_save_.seconds(); }
  [[nodiscard]] bool has_failed() const { return is_saving_; }

  // Writes the current step's checkpoint unless it exists, and points the marker at the best.
  void save();

  // Call it after each update: the weights before it gave a finite step, and so are sound.
  void note_update();
  // Removes the checkpoints beyond keep_checkpoint.
  void prune();

  // Renames the checkpoints that hold the current weights, from which no step can recover.
  void set_aside_current_weights() const;

 private:
  const RunFolder* folder_;
  const RunState& state_;
  std::function<TensorFileContent()> checkpoint_;
  Stopwatch since_save_;
  std::int64_t saved_step_;
  std::optional<std::int64_t>
      first_save_of_weights_;  // The first step saved since the last update.
  bool is_saving_ = false;
};

}  // namespace onmt
