#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "onmt/preprocess/corpus.h"

namespace onmt {

// Validation pairs that occur in the stored text of the corpora that are trained on.
struct Overlap {
  std::uint64_t checked = 0;  // A sample, if the validation set is very large.
  std::uint64_t same_pair = 0;
  std::uint64_t same_source = 0;     // With any target.
  std::vector<std::uint64_t> lines;  // Of the first few with the same pair.
};

// Reads every training block. Nothing if there is no validation corpus.
std::optional<Overlap> find_overlap(const std::vector<Corpus>& corpora, std::size_t threads);

}  // namespace onmt
