#pragma once

#include "data/input/pair_reader.h"

namespace onmt {

// Two files that pair up line by line. One may go on with blank lines after the other has ended.
std::unique_ptr<PairReader> open_paired_files(const CorpusInput& input);

}  // namespace onmt
