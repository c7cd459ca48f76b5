#pragma once

#include <optional>
#include <string>
#include <vector>

#include "transforms/subwords/subword_model.h"

namespace onmt {

// Learns a BPE model with byte fallback and no Unicode normalisation, so that any text survives
// encoding and decoding. Without `size` it is chosen to suit the amount of text. The model is
// smaller than asked if the text has too few distinct pieces. The result is deterministic.
SharedSubwordModel learn_subword_model(const std::vector<std::string>& sentences,
                                       std::optional<int> size);

}  // namespace onmt
