#pragma once

#include <cstdint>
#include <string>

#include "onmt/runtime/memory_budget.h"
#include "onmt/formats/checkpoint/model_file.h"
#include "onmt/train/train_options.h"
#include "onmt/train/memory/micro_batcher.h"

namespace onmt {

// What a run holds or reserves of its device whatever its batches are, in bytes. On a GPU,
// `runtime` is the CUDA context and there is no `data`.
struct FixedMemory {
  std::uint64_t runtime = 0;  // The program, its libraries and caches, and the vocabularies.
  std::uint64_t data = 0;     // Two buckets, and the transforms' working space.
  std::uint64_t weights = 0;  // With their bf16 copies.
  std::uint64_t gradients = 0;
  std::uint64_t optimizer = 0;  // With the moving average.

  [[nodiscard]] std::uint64_t tensors() const { return weights + gradients + optimizer; }
  [[nodiscard]] std::uint64_t total() const { return runtime + data + tensors(); }
};

// Shares a run's memory between its fixed parts and its pieces.
class MemoryPlan {
 public:
  // Comes before the model and the buckets are made, and limits the tensors. Throws UsageError,
  // with the sizes and what would help, unless a short pair fits beside the fixed parts.
  MemoryPlan(const MemoryBudget& budget, const TrainOptions& options,
             const ModelDescription& description, const Device& device, std::uint64_t data_bytes);

  [[nodiscard]] const MemoryBudget& budget() const { return budget_; }
  [[nodiscard]] const FixedMemory& fixed() const { return fixed_; }
  [[nodiscard]] MicroBatcher& micro_batcher() { return micro_batcher_; }
  // What the limit leaves for the program and a piece together. It follows from the recipe alone.
  [[nodiscard]] std::uint64_t shared_bytes() const {
    return budget_.limit() - fixed_.data - fixed_.tensors();
  }
  void report() const;

  // Call it between passes. If the process has outgrown its reserve, pieces get that much less.
  void keep_within_limit();
  // Limits the tensors as planned, also after other work has changed the limit.
  void give_rest_to_micro_batches();

 private:
  const MemoryBudget& budget_;
  FixedMemory fixed_;
  MicroBatcher micro_batcher_;
};

}  // namespace onmt
