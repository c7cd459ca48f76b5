#pragma once

#include <cstdint>
#include <string_view>

#include "onmt/formats/checkpoint/model_file.h"
#include "onmt/model/model.h"
#include "onmt/runtime/memory_budget.h"
#include "onmt/train/loader/bucket.h"
#include "onmt/train/loader/loader.h"
#include "onmt/train/optim/optimizer_options.h"
#include "onmt/train/step/micro_batcher.h"
#include "onmt/train/step/step.h"

// Divides a run's memory limit between what it always holds and its micro-batches.
namespace onmt {

// What a run holds or reserves of its device whatever its batches are, in bytes. On a GPU,
// `runtime` is the CUDA context and there is no `data`.
struct FixedMemory {
  std::uint64_t runtime = 0;  // The program, its libraries and caches, and the vocabularies.
  std::uint64_t data = 0;     // Two buckets, a step's batches, and the transforms' working space.
  std::uint64_t weights = 0;  // With their bf16 copies.
  std::uint64_t gradients = 0;
  std::uint64_t optimizer = 0;  // With the moving average.

  [[nodiscard]] std::uint64_t tensors() const { return weights + gradients + optimizer; }
  [[nodiscard]] std::uint64_t total() const { return runtime + data + tensors(); }
};

// What the data and the validation ask of the memory.
struct DataNeeds {
  std::uint64_t bucket_bytes = 0;
  std::uint64_t step_bytes = 0;                // The batches of one step.
  MicroBatchShape longest_pair;                // Of those that are known.
  std::optional<std::size_t> valid_beam_size;  // If validation translates.
};

// A lower bound on the memory of a run whose vocabularies have so many tokens in all, for when even
// they cannot be loaded.
std::uint64_t least_run_bytes(std::uint64_t tokens);

// The TrainingRun owns it, and only the training thread calls it.
class MemoryPlan {
 public:
  // Make it before the model and the buckets, since it sets the allocator's limit. It may lower
  // the number of threads. Throws UsageError unless a short pair fits beside the fixed parts; the
  // message gives the memory for the longest, and what would help. The budget outlives this object.
  MemoryPlan(const MemoryBudget& budget, const ModelDescription& description,
             const TuningOptions& tuning, const OptimizerOptions& optimizer,
             const WeightAverageOptions& average, const LossOptions& loss, const Device& device,
             const DataNeeds& data);

  [[nodiscard]] const MemoryBudget& budget() const { return budget_; }
  [[nodiscard]] const FixedMemory& fixed() const { return fixed_; }
  // What a short pair needs beside that.
  [[nodiscard]] std::uint64_t least_work_bytes() const { return least_work_bytes_; }
  [[nodiscard]] MicroBatcher& micro_batcher() { return micro_batcher_; }
  // What the limit leaves for the program and a micro-batch together. It follows from the recipe
  // alone.
  [[nodiscard]] std::uint64_t shared_bytes() const {
    return budget_.limit() - fixed_.data - fixed_.tensors();
  }

  // Call it between passes. If the process has outgrown its reserve, micro-batches get that much
  // less.
  void keep_within_limit();
  // Call it before each step. Now and then it gives back some of what a shortage has taken, in case
  // that has passed. The step's number alone decides when, so a resumed run does so at the same
  // steps.
  void recover(std::int64_t step);
  // Sets the allocator's limit as planned. Call it again after other work has changed that limit.
  void give_rest_to_micro_batches();

  // These write to the log.
  void report() const;
  void warn_of_skipped(const MicroBatch& too_large, std::string_view corpus) const;

 private:
  const MemoryBudget& budget_;
  FixedMemory fixed_;
  std::uint64_t least_work_bytes_ = 0;
  std::uint64_t planned_runtime_ = 0;
  std::uint64_t reported_runtime_ = 0;  // The most that the log has told of.
  MicroBatcher micro_batcher_;
};

// A probe runs the largest micro-batches that the data is known to hold before training starts, so
// that a shortage of memory shows at once and not hours later. It logs what it ran, and changes
// nothing but the size of later micro-batches. It throws UsageError if no pair fits.

// Looks at the loader's current bucket and the longest pairs of all corpora.
void probe_training_memory(const Model& model, const PreparedData& data, const Loader& loader,
                           MemoryPlan& memory, const LossOptions& loss, std::uint64_t seed,
                           std::size_t batches_per_rank);

void probe_validation_memory(const Model& model, const SpecialIds& specials,
                             const ValidationSet& set, MemoryPlan& memory);

}  // namespace onmt
