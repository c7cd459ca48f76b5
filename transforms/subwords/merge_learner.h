#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <string>

namespace onmt {

using WordCounts = absl::flat_hash_map<std::string, std::int64_t>;  // No word is empty.

struct LearnedMerges {
  std::string text;  // A merge file of version 0.2.
  std::size_t count = 0;
};

// As subword-nmt's learn_bpe: merges the most frequent pair of symbols, and of equals the one that
// sorts last, until there are `most` merges or no pair occurs twice. See BpeModel::SplitOptions for
// `follows_tokenizer`.
LearnedMerges learn_merges(const WordCounts& words, std::size_t most, bool follows_tokenizer);

}  // namespace onmt
