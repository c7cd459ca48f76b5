#pragma once

#include "onmt/model/model.h"
#include "onmt/train/loader/loader.h"
#include "onmt/train/loader/validation_set.h"
#include "onmt/train/memory/memory_plan.h"
#include "onmt/train/step/step.h"

// Runs the largest micro-batches that the data is known to hold before training starts, so that a
// shortage of memory shows at once and not hours later. A probe logs what it ran, and changes
// nothing but the size of later micro-batches. It throws UsageError if no pair fits.
namespace onmt {

// Looks at the loader's current bucket and the longest pairs of all corpora.
void probe_training_memory(const Model& model, const PreparedData& data, const Loader& loader,
                           MemoryPlan& memory, const LossOptions& loss, std::uint64_t seed);

void probe_validation_memory(const Model& model, const SpecialIds& specials,
                             const ValidationSet& set, MemoryPlan& memory);

}  // namespace onmt
