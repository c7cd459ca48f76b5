#pragma once

#include "onmt/train/resume/run_folder.h"
#include "onmt/train/training_run.h"

// Forecasts the memory, time and disk that the rest of a run needs, from a few timed steps.
namespace onmt {

// Writes one JSON object to stdout and a table to the log. Only rank 0 has a folder. The run has
// probed its memory, and took `start_seconds` to get that far.
void dry_run(TrainingRun& training, const RunFolder* folder, double start_seconds);

}  // namespace onmt
