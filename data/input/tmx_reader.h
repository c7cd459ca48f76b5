#pragma once

#include "data/input/pair_reader.h"

namespace onmt {

// A pair for each translation unit, from the variants that fit the input's languages best. The
// native codes in inline tags are left out; highlighted text stays.
std::unique_ptr<PairReader> open_tmx(const CorpusInput& input);

}  // namespace onmt
