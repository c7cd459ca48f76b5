#pragma once

#include "onmt/preprocess/corpus_writer.h"
#include "onmt/preprocess/pair_selection.h"
#include "onmt/preprocess/options/data_options.h"

namespace onmt {

// A corpus's part in valid_split.
struct SplitRole {
  HeldOutPairs* held_out = nullptr;  // These are not stored.
  PendingCorpus* valid = nullptr;    // If set, they are drawn from this corpus, and go here.
};

// Reads the corpus's files to their end, and finishes its shards. Throws DataError if the files are
// wrong or leave no pair.
void take_in_corpus(const CorpusOptions& corpus, const Path& scratch_folder, SplitRole split,
                    PendingCorpus& shards);

}  // namespace onmt
