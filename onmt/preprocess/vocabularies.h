#pragma once

#include <vector>

#include "data/vocabulary.h"
#include "onmt/preprocess/corpus.h"

// Counts the vocabularies on the corpora, and loads them from their files.
namespace onmt {

// Whether this side's vocabulary file is to be written. SentencePiece's own files never are.
bool will_write_vocabulary(const VocabularyOptions& vocabulary, Side side, bool overwrite);

// Counts the tokens of the corpora, whose pipelines must be ready to run, and writes the files for
// which will_write_vocabulary holds.
void count_vocabularies(const DataOptions& data, const std::vector<Corpus>& corpora,
                        bool overwrite);

// Warns if a vocabulary was evidently made for another subword model than the corpora's.
void warn_of_foreign_vocabularies(const DataOptions& data, const std::vector<Corpus>& corpora,
                                  const Vocabularies& vocabularies);

// Reads the side's file and applies the limits.
Vocabulary load_vocabulary(const VocabularyOptions& vocabulary, Side side);

}  // namespace onmt
