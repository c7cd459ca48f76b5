#pragma once

#include <optional>
#include <string_view>

#include "data/base/errors.h"
#include "onmt/formats/checkpoint/tensor_file.h"
#include "onmt/train/train_options.h"
#include "onmt/train/resume/run_state.h"

namespace onmt {

inline constexpr std::string_view kDamagedSuffix = ".damaged";
inline constexpr std::string_view kDivergedSuffix = ".diverged";

// For a run whose checkpoints are all damaged. Throws DataError.
[[noreturn]] void refuse_damaged_run(const DataError& of_oldest);

// The checkpoints under one save_model prefix, which this process alone may change while it holds
// the object.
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
  void save(TensorFileContent content, const RunState& state) const;
  // Points {save_model}.best at the state's best.
  void mark_best(const RunState& state) const;
  // Removes this run's checkpoints beyond keep_checkpoint, but for the best and any after
  // state.step.
  void prune(const RunState& state) const;

 private:
  Path save_model_;
  std::optional<std::size_t> keep_;
  File lock_;
};

}  // namespace onmt
