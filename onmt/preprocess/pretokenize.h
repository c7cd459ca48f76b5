#pragma once

#include <vector>

#include "data/vocabulary.h"
#include "onmt/preprocess/corpus.h"
#include "onmt/preprocess/staleness.h"

namespace onmt {

// Opens the ids of each training corpus whose pipeline is not random, first writing those that are
// missing, damaged or made with other transforms or vocabularies.
void pretokenize(const DataOptions& data, const Vocabularies& vocabularies, ShardCheck check,
                 std::vector<Corpus>& corpora);

// Opens those that another process has just written.
void open_ids(const DataOptions& data, const Vocabularies& vocabularies,
              std::vector<Corpus>& corpora);

}  // namespace onmt
