#pragma once

#include <cstdint>
#include <optional>

#include "onmt/log/stopwatch.h"
#include "onmt/train/learner.h"
#include "onmt/train/resume/run_folder.h"

namespace onmt {

// Saves a learner's state. The update that ruins a model has a finite loss itself, so a checkpoint
// pushes older ones out only once its weights have been seen to work.
class Saver {
 public:
  // Both outlive this object. Without a folder, as on all ranks but the first, it does nothing.
  Saver(const RunFolder* folder, Learner& learner);

  [[nodiscard]] double seconds_since_save() const { return since_save_.seconds(); }
  [[nodiscard]] bool has_failed() const { return is_saving_; }

  // Writes the current step's checkpoint unless it exists, and points the marker at the best.
  void save();

  // The weights have given a finite step, which changed them.
  void note_update();
  // Removes the checkpoints beyond keep_checkpoint.
  void prune();

  // Renames the checkpoints that hold the current weights, from which no step can recover.
  void set_aside_current_weights() const;

 private:
  const RunFolder* folder_;
  Learner& learner_;
  const RunState& state_;
  Stopwatch since_save_;
  std::int64_t saved_step_;
  std::optional<std::int64_t> first_save_of_weights_;
  bool is_saving_ = false;
};

}  // namespace onmt
