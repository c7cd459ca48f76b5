#pragma once

#include <cstdint>
#include <optional>

#include "onmt/log/metrics_file.h"
#include "onmt/metrics/translation_counts.h"
#include "onmt/runtime/distributed/ranks.h"
#include "onmt/train/loader/bucket.h"
#include "onmt/train/memory/memory_plan.h"
#include "onmt/train/optim/optimizer.h"
#include "onmt/train/step/step.h"
#include "onmt/train/validation/validation_options.h"

// Scores and translates validation sets with the model that is being trained, compares the scores,
// and decides when a run has stopped improving.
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
            Ranks& ranks, const GuidanceOptions& guidance = {})
      : options_(options),
        batch_(batch),
        model_(model),
        vocabularies_(vocabularies),
        average_(average),
        memory_(memory),
        ranks_(ranks),
        guidance_(guidance) {}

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
  GuidanceOptions guidance_;
};

// The metric's value as the log shows it, or nothing if it was not measured.
std::optional<double> value_of(const ValidationScore& score, Metric metric);

// Whether the left is strictly better. Both have the metric.
bool is_better(const ValidationScore& left, const ValidationScore& right, Metric metric);

// OpenNMT-py's rule. A validation that beats the best on all criteria resets both counts; one that
// is worse on all adds to the first, and any other to the second. Either can end the run.
struct Patience {
  std::optional<ValidationScore> best;
  std::int64_t worse = 0;
  std::int64_t stalled = 0;

  // Counts a validation, and logs the outcome if the run can stop early. If `best` was not measured
  // by all criteria, counting starts anew.
  void add(const ValidationScore& score, const EarlyStoppingOptions& options);
  [[nodiscard]] bool has_run_out(const EarlyStoppingOptions& options) const;
};

}  // namespace onmt
