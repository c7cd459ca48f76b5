#pragma once

#include <optional>

#include "onmt/runtime/distributed/ranks.h"
#include "onmt/train/learner.h"

namespace onmt {

// Gives every rank the start that rank 0 has found; `found` is empty on the others, which open the
// same files and write none. Throws UsageError if a rank has another recipe or other data.
RunStart broadcast_start(Ranks& ranks, const TrainOptions& options, std::optional<RunStart> found);

}  // namespace onmt
