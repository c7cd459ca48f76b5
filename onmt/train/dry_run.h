#pragma once

#include "onmt/log/stopwatch.h"
#include "onmt/train/learner.h"
#include "onmt/train/run_folder.h"

namespace onmt {

// Takes a few steps with a learner that has rehearsed, and reports what the rest of the run needs:
// one JSON object on stdout, and a table in the log. `invocation` started with the command.
void dry_run(const TrainOptions& options, const RunFolder& folder, Learner& learner,
             const Stopwatch& invocation);

}  // namespace onmt
