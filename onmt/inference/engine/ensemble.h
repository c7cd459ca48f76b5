#pragma once

#include <memory>
#include <span>
#include <vector>

#include "onmt/formats/checkpoint/adapter_file.h"
#include "onmt/runtime/memory_budget.h"

// Loading the models that an engine translates with.
namespace onmt {

// One or more checkpoints that translate together; the first supplies the transforms. It owns the
// loaded models, so the engine's client keeps it as long as the engine. One thread calls it.
class Ensemble {
 public:
  // Reads all but the weights. Throws UsageError unless they take and give the same tokens.
  Ensemble(std::span<const Path> checkpoints, const std::optional<Path>& base_model);

  [[nodiscard]] const ModelDescription& description() const { return files_[0].description(); }

  // The base models of those checkpoints that are LoRA adapters.
  [[nodiscard]] std::vector<Path> bases() const;

  // Reads the weights. Throws UsageError if they do not fit in the budget.
  std::vector<const Model*> load(const Device& device, const MemoryBudget& budget);

 private:
  std::vector<MergedModel> files_;
  std::vector<std::unique_ptr<Model>> models_;
};

}  // namespace onmt
