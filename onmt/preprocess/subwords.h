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

}  // namespace onmt
