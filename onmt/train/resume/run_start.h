#pragma once

#include "onmt/train/learner.h"
#include "onmt/train/resume/run_folder.h"

namespace onmt {

// A checkpoint's.
Tokenization tokenization_of(ModelDescription stored);

// From the folder's newest whole checkpoint, else from train_from, else from nothing. Preprocesses
// what is missing or stale. Throws UsageError, naming the differences, if the recipe does not
// describe the checkpoint's run or model.
RunStart find_start(const TrainOptions& options, const RunFolder& folder);

}  // namespace onmt
