#pragma once

#include "onmt/train/resume/run_start.h"

// Starts a new run from another run's checkpoint, and checks that the two suit each other.
namespace onmt {

// `model` is the value of train_from. Throws UsageError if it names no checkpoint.
TensorFile open_train_from(const Path& model);

// Preprocesses what is missing or stale, and logs what the run takes over. Throws UsageError before
// that if the weights, the transforms or the step do not suit the options.
RunStart start_from(const TrainOptions& options, const Path& model);

// The subword models and vocabularies that a checkpoint holds.
Tokenization tokenization_of(ModelDescription stored);

// With update_vocab, the tokenization that start_from has just prepared on rank 0.
Tokenization open_updated_tokenization(const TrainOptions& options, const ModelDescription& stored);

// Whether a corpus needs a kind of subword model that the checkpoint does not hold.
bool lacks_subwords(const ModelDescription& stored, const DataOptions& data);

}  // namespace onmt
