#pragma once

#include <memory>
#include <span>
#include <vector>

#include "onmt/formats/checkpoint/adapter_file.h"
#include "onmt/inference/search/search_options.h"
#include "onmt/runtime/memory_budget.h"

// Loading the models that an engine translates with.
namespace onmt {

// What decides a job's memory, beside its models.
struct JobSize {
  const SearchOptions& search;
  std::size_t max_input_length = 0;   // 0 is no limit.
  std::uint64_t unpacking_bytes = 0;  // The windows of compressed input.
  std::uint64_t phrase_bytes = 0;     // The phrase table, which has been read.
  std::uint64_t document_bytes = 0;   // A document, a glossary and a memory, likewise.
  bool only_scores = false;

  [[nodiscard]] std::size_t longest_source() const {
    return max_input_length == 0 ? 256 : max_input_length;
  }
};

struct LoadOptions {
  bool allows_shortlist = true;
  bool keeps_packed = true;  // Whether a released model uses the PackedCache.
};

// One or more checkpoints that translate together; the first supplies the transforms. It owns the
// loaded models, so the engine's client keeps it as long as the engine. One thread calls it.
class Ensemble {
 public:
  // Reads all but the weights. Throws UsageError unless they take and give the same tokens.
  Ensemble(std::span<const Path> checkpoints, const std::optional<Path>& base_model,
           const LoadOptions& options);

  [[nodiscard]] const ModelDescription& description() const { return files_[0].description(); }

  // The base models of those checkpoints that are LoRA adapters.
  [[nodiscard]] std::vector<Path> bases() const;

  // Throws UsageError unless the job can translate a short sentence within the budget. The message
  // gives the memory for a sentence of any length allowed. It may lower the number of threads.
  void require_room(const Device& device, const MemoryBudget& budget, const JobSize& job) const;

  // Does that, and reads the weights.
  std::vector<const Model*> load(const Device& device, const MemoryBudget& budget,
                                 const JobSize& job);

 private:
  [[nodiscard]] bool uses_shortlist(const Device& device) const;
  [[nodiscard]] std::unique_ptr<Model> read(const MergedModel& file, const Device& device) const;
  [[nodiscard]] MemoryNeed need_of(const Device& device, const MemoryBudget& budget,
                                   const JobSize& job, std::size_t source_tokens,
                                   std::size_t output_tokens) const;
  [[noreturn]] void refuse(const Device& device, const MemoryBudget& budget,
                           const JobSize& job) const;

  LoadOptions options_;
  std::vector<MergedModel> files_;
  std::vector<std::unique_ptr<Model>> models_;
};

}  // namespace onmt
