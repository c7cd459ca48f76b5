#pragma once

#include <vector>

#include "onmt/preprocess/shards.h"

namespace onmt {

// Loads the subword models that the pipelines need, first learning one if it is to be learned and
// is missing, or if `overwrite` is set. Both are null if no pipeline needs them.
BothSides<SharedSubwordModel> prepare_subword_models(const DataOptions& data,
                                                     const std::vector<Corpus>& corpora,
                                                     bool overwrite);

}  // namespace onmt
