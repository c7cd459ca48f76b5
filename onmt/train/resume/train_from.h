#pragma once

#include "onmt/train/learner.h"

// The start of a new run from another's checkpoint.
namespace onmt {

// `model` is the option's value. Throws UsageError if it names no checkpoint.
TensorFile open_train_from(const Path& model);

// Preprocesses what is missing or stale, and logs what the run takes over. Throws UsageError before
// that if the weights, the transforms or the step do not suit the options.
RunStart start_from(const TrainOptions& options, const Path& model);

// With update_vocab, the coding that start_from has just prepared in another process.
Tokenization open_updated_tokenization(const TrainOptions& options, const ModelDescription& stored);

}  // namespace onmt
