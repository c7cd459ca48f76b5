#pragma once

#include <vector>

#include "data/vocabulary.h"
#include "onmt/preprocess/corpus.h"

namespace onmt {

// Each stored pair as "source<TAB>target".
void dump_pairs(const StoredCorpus& corpus, File& output);

// The first pairs of each corpus as the model will see them: a few to `output` as
// "corpus<TAB>line<TAB>source<TAB>target", and more to OpenNMT-py's sample files.
void dump_samples(const DataOptions& data, const std::vector<Corpus>& corpora,
                  const Vocabularies& vocabularies, File& output);

}  // namespace onmt
