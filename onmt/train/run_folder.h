#pragma once

#include <optional>

#include "onmt/checkpoint/tensor_file.h"
#include "onmt/recipe/train_options.h"
#include "onmt/train/run_state.h"

namespace onmt {

// The checkpoints under one save_model prefix, which this process alone may change while it holds
// the object.
class RunFolder {
 public:
  // Throws UsageError if the folder cannot be written or a live run is using the prefix.
  explicit RunFolder(const RunOptions& options);

  // The newest checkpoint that verifies, or nothing if there are none at all. Throws DataError if
  // all are damaged, since starting over would overwrite them.
  [[nodiscard]] std::optional<TensorFile> newest_whole_checkpoint() const;

  // Writes the checkpoint of state.step, then tidies.
  void save(TensorFileContent content, const RunState& state) const;

  // Points {save_model}.best at the state's best, and removes checkpoints beyond keep_checkpoint.
  void tidy(const RunState& state) const;

 private:
  Path save_model_;
  std::optional<std::size_t> keep_;
  File lock_;
};

}  // namespace onmt
