#pragma once

#include "data/input/pair_reader.h"

namespace onmt {

// A pair for each row of a table, as corpus tools or spreadsheets write it.
std::unique_ptr<PairReader> open_tsv(const CorpusInput& input);

}  // namespace onmt
