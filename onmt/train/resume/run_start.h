#pragma once

#include <optional>

#include "onmt/formats/checkpoint/model_file.h"
#include "onmt/preprocess/preprocess.h"
#include "onmt/runtime/distributed/ranks.h"
#include "onmt/train/options/train_options.h"
#include "onmt/train/resume/run_folder.h"
#include "onmt/train/resume/run_state.h"

// Decides what an invocation of onmt-train starts from, and brings all ranks to that start.
namespace onmt {

struct RunStart {
  PreparedData data;
  RunState state;
  std::optional<TensorFile> checkpoint;  // With the weights and the optimizer's state.
  Inheritance inherits;
  bool is_of_other_run = false;  // The checkpoint is that of train_from.
  // The checkpoint's vocabularies, if update_vocab replaces them.
  std::optional<Vocabularies> former_vocabularies;
};

// Starts from the folder's newest whole checkpoint, else from train_from, else from nothing.
// Preprocesses what is missing or stale. Throws UsageError, naming the differences, if the recipe
// does not describe the checkpoint's run or model.
RunStart find_start(const TrainOptions& options, const RunFolder& folder);

// Gives every rank the start that rank 0 has found; `found` is empty on the others, which open the
// same files and write none. Throws UsageError if a rank has another recipe or other data.
RunStart broadcast_start(Ranks& ranks, const TrainOptions& options, std::optional<RunStart> found);

// The rest is in train_from.cpp, and starts a new run from another run's checkpoint.

// `model` is the value of train_from. Throws UsageError if it names no checkpoint.
TensorFile open_train_from(const Path& model, bool accepts_outline = false);

// Preprocesses what is missing or stale, and logs what the run takes over. Throws UsageError before
// that if the weights, the transforms or the step do not suit the options.
RunStart start_from(const TrainOptions& options, const Path& model);

// The subword models and vocabularies that a checkpoint holds, for that data.
Tokenization tokenization_of(ModelDescription stored, const DataOptions& data);

// With update_vocab, the tokenization that start_from has just prepared on rank 0.
Tokenization open_updated_tokenization(const TrainOptions& options, const ModelDescription& stored);

// Whether a corpus needs a kind of subword model that the checkpoint does not hold.
bool lacks_subwords(const ModelDescription& stored, const DataOptions& data);

}  // namespace onmt
