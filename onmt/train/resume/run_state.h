#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "onmt/formats/checkpoint/tensor_file.h"
#include "onmt/train/early_stopping.h"
#include "onmt/train/loader/loader.h"
#include "onmt/train/optim/loss_scale.h"

namespace onmt {

struct BestValidation {
  std::int64_t step = 0;
  ValidationScore score;
};

// How steps were cut, so that a resumed run under the same memory_limit rounds alike.
struct MemoryLessons {
  std::uint64_t shared_bytes = 0;  // MemoryPlan's, or 0 if memory_limit was unset.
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
  Patience patience;
  MemoryLessons memory;
  LossScale loss_scale;
  // A step has accum_count times this many batches, however many ranks share them now. 0 until the
  // run has begun.
  std::size_t step_ranks = 0;
  bool validation_due = false;       // The checkpoint was saved before this step's validation.
  bool validation_is_extra = false;  // It is due only because an invocation ended.
  bool scoring_has_changed = false;  // Since the last invocation. Not stored.
  std::map<std::string, std::vector<std::string>> options;  // As resolved; for the record.

  // Draws the id, and the seed if there is none.
  static RunState start(std::optional<std::uint64_t> seed);
  static RunState read(const TensorFile& file);
  void add_to(TensorFileContent& content) const;
  // All but the options.
  static RunState from_text(const std::string& text);
  [[nodiscard]] std::string to_text() const;
};

}  // namespace onmt
