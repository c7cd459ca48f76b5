#pragma once

#include <memory>
#include <span>
#include <vector>

#include "onmt/runtime/memory_budget.h"
#include "onmt/formats/checkpoint/adapter_file.h"

namespace onmt {

// The checkpoints of one job, mostly just one. The first brings the transforms.
class Ensemble {
 public:
  // Reads all but the weights. Throws UsageError unless they take and give the same tokens.
  Ensemble(std::span<const Path> checkpoints, const std::optional<Path>& base_model);

  [[nodiscard]] const ModelDescription& description() const { return files_[0].description(); }

  // Of the adapters.
  [[nodiscard]] std::vector<Path> bases() const;

  // The models live as long as this object. Throws UsageError if they do not fit.
  std::vector<const Model*> load(const Device& device, const MemoryBudget& budget);

 private:
  std::vector<MergedModel> files_;
  std::vector<std::unique_ptr<Model>> models_;
};

}  // namespace onmt
