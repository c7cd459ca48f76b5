#pragma once

#include <vector>

#include "data/vocabulary.h"
#include "onmt/preprocess/corpus.h"
#include "onmt/preprocess/shards.h"

// The option pretokenize, which stores each shard's ids so that training need not transform text.
namespace onmt {

// Opens the ids of each training corpus whose pipeline is not random, first writing those that are
// missing, damaged or made with other transforms or vocabularies.
void pretokenize(const DataOptions& data, const Vocabularies& vocabularies, ShardCheck check,
                 std::vector<Corpus>& corpora);

// Opens the ids that another process has just written.
void open_ids(const DataOptions& data, const Vocabularies& vocabularies,
              std::vector<Corpus>& corpora);

}  // namespace onmt
