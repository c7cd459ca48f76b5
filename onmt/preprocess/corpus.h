#pragma once

#include <vector>

#include "data/storage/ids_file.h"
#include "data/storage/stored_corpus.h"
#include "onmt/preprocess/options/data_options.h"

namespace onmt {

// A corpus as the recipe describes it, with its shards.
struct Corpus {
  CorpusOptions options;
  CorpusRecord record;
  StoredCorpus stored;
  std::vector<IdsReader> ids;  // One for each shard if it is pretokenized, else none.

  // For Pipeline::apply. The validation corpus has none.
  [[nodiscard]] std::optional<std::uint64_t> training_key(std::uint64_t seed,
                                                          std::uint64_t pass) const;
};

// The one named valid, and then the others in order. The first chooses the best checkpoint.
std::vector<const Corpus*> validation_corpora(const std::vector<Corpus>& corpora);

}  // namespace onmt
