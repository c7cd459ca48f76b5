#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "onmt/formats/checkpoint/tensor_file.h"
#include "onmt/train/loader/loader.h"
#include "onmt/train/optim/schedule.h"
#include "onmt/train/validation/validator.h"

// The numbers that a checkpoint holds about its run. They are stored as JSON under the members'
// names, so renaming a member changes the format.
namespace onmt {

struct BestValidation {
  std::int64_t step = 0;
  ValidationScore score;
};

// With these, a resumed run under the same memory_limit gets the same micro-batches, and so rounds
// alike.
struct MicroBatchLimits {
  std::uint64_t shared_bytes = 0;  // As MemoryPlan gives them, or 0 if memory_limit was unset.
  std::uint64_t micro_batch_bytes = std::numeric_limits<std::uint64_t>::max();
};

// What a run needs, beside weights and optimizer, to go on as if it had never stopped.
struct RunState {
  std::string run_id;
  std::uint64_t seed = 0;
  std::int64_t step = 0;  // The last one finished.
  std::int64_t skipped_steps = 0;
  std::int64_t skipped_pairs = 0;
  double elapsed_s = 0;  // Of training, over all invocations.
  std::map<std::string, std::string> corpus_digests;
  DataPosition position;
  std::optional<BestValidation> best;
  std::optional<ValidationScore> starting_score;  // Of train_from's weights. Stored only if set.
  Patience patience;
  MicroBatchLimits memory;
  LossScale loss_scale;
  // A step has accum_count times this many batches, however many ranks share them now. 0 until the
  // run has begun.
  std::size_t step_ranks = 0;
  bool validation_due = false;       // The checkpoint was saved before this step's validation.
  bool validation_is_extra = false;  // It is due only because an invocation ended.
  bool scoring_has_changed = false;  // Since the last invocation. This is not stored.
  std::map<std::string, std::vector<std::string>> options;  // To compare on resuming.

  // Draws the id, and the seed if there is none.
  static RunState start(std::optional<std::uint64_t> seed);
  static RunState read(const TensorFile& file);
  void add_to(TensorFileContent& content) const;
  // These two cover all stored members but `options`.
  static RunState from_text(const std::string& text);
  [[nodiscard]] std::string to_text() const;
};

}  // namespace onmt
