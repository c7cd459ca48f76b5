#pragma once

#include <vector>

#include "onmt/preprocess/corpus.h"

// Learns the subword model from the corpora, or loads it.
namespace onmt {

// Whether the recipe asks for a learned model, and its file is missing or to be overwritten.
bool will_learn_subwords(const DataOptions& data, bool overwrite);

// Learns the model from a sample of the training corpora. It writes no file.
SharedSubwordModel learn_subwords(const SubwordOptions& subwords, const DataOptions& data,
                                  const std::vector<Corpus>& corpora);

// A side's model is null if no pipeline needs one.
BothSides<SharedSubwordModel> load_subword_models(const DataOptions& data);

// How many pieces of a SentencePiece model that is learned from such a sample are single bytes or
// characters, at most.
int pieces_before_merges(const std::vector<Corpus>& corpora, std::uint64_t sample_bytes);

}  // namespace onmt
