#pragma once

#include <vector>

#include "data/vocabulary.h"
#include "onmt/preprocess/shards.h"

namespace onmt {

// Whether this side's vocabulary file is to be written.
bool will_write_vocabulary(const VocabularyOptions& vocabulary, Side side, bool overwrite);

// Runs the corpora through their pipelines, whose subword models must be set, reports what they
// keep, and writes the vocabulary files for which will_write_vocabulary holds.
void count_vocabularies(const DataOptions& data, const std::vector<Corpus>& corpora,
                        bool overwrite);

// Reads the vocabulary files and applies the limits.
Vocabularies load_vocabularies(const VocabularyOptions& vocabulary);

}  // namespace onmt
