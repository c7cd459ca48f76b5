#pragma once

#include <vector>

#include "onmt/preprocess/corpus.h"

namespace onmt {

// If the model is to be learned, and is missing or to be overwritten.
bool will_learn_subwords(const DataOptions& data, bool overwrite);

// Learns it from a sample of the training corpora, and writes its file.
void learn_subwords(const DataOptions& data, const std::vector<Corpus>& corpora);

// Null for a side that no pipeline needs a model for.
BothSides<SharedSubwordModel> load_subword_models(const DataOptions& data);

}  // namespace onmt
