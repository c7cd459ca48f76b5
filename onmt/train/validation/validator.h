#pragma once

#include <cstdint>
#include <optional>

#include "onmt/metrics/translation_counts.h"
#include "onmt/runtime/distributed/ranks.h"
#include "onmt/train/loader/validation_set.h"
#include "onmt/train/memory/memory_plan.h"
#include "onmt/train/optim/weight_average.h"
#include "onmt/train/step/step.h"
#include "onmt/train/validation/validation_options.h"

// Scores and translates validation sets with the model that is being trained.
namespace onmt {

struct TranslatedValidation {
  TranslationCounts counts;
  std::uint64_t reached_limit = 0;  // Lines that were cut off at the length limit.
  std::uint64_t too_large = 0;      // Lines that count as blank for lack of memory.
};

// It uses the moving average of the weights if there is one, and leaves the weights as they were.
// The TrainingRun owns it and all that it refers to. The training thread calls it between steps, on
// all ranks together; each does a share of the work and gets the whole result.
class Validator {
 public:
  Validator(const ValidationOptions& options, BatchLimit batch, const Model& model,
            const Vocabularies& vocabularies, WeightAverage& average, MemoryPlan& memory,
            Ranks& ranks);

  // Ends early once it has seen `enough_tokens`, counting both sides.
  PassTotals score(const ValidationSet& set, std::uint64_t enough_tokens = UINT64_MAX);

  // Translates every stored source, filtered or not, and scores it against the raw reference. Logs
  // the first few lines, and writes all for dump_preds. With no `step` it only translates a sample,
  // for timing, and shows nothing.
  TranslatedValidation translate(const ValidationSet& set, std::optional<std::int64_t> step);

 private:
  const ValidationOptions& options_;
  BatchLimit batch_;
  const Model& model_;
  const Vocabularies& vocabularies_;
  WeightAverage& average_;
  MemoryPlan& memory_;
  Ranks& ranks_;
};

}  // namespace onmt
