#pragma once

#include "onmt/train/learner.h"
#include "onmt/train/resume/run_folder.h"

namespace onmt {

// Takes a few steps with a learner that has rehearsed, and reports what the rest of the run needs:
// one JSON object on stdout, and a table in the log. Loading and rehearsing took `start_seconds`.
void dry_run(const TrainOptions& options, const RunFolder* folder, Learner& learner,
             double start_seconds);

}  // namespace onmt
