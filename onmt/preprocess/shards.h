#pragma once

#include <functional>
#include <vector>

#include "data/stored_corpus.h"
#include "onmt/recipe/data_options.h"

namespace onmt {

// A corpus as the recipe describes it, with its shards.
struct Corpus {
  CorpusOptions options;
  StoredCorpus stored;
};

enum class ShardCheck : std::uint8_t {
  index,  // Enough to start training; blocks are verified as they are read.
  every_block,
};

// Sees every corpus before any file is replaced, and throws to leave them all as they were.
using CorpusApproval = std::function<void(const CorpusRecord&)>;

// Opens the shards of every corpus, first writing those that are missing, damaged or older than
// their text. Shards whose text is gone are used as they are. Throws UsageError before writing
// anything if text is needed and cannot be read.
std::vector<Corpus> prepare_shards(const DataOptions& data, ShardCheck check,
                                   const CorpusApproval& approve = {});

// Creates save_data's folder and waits until no other process is writing under that prefix. The
// lock lasts as long as the result.
File lock_save_data(const DataOptions& data);

}  // namespace onmt
