#pragma once

#include <functional>
#include <vector>

#include "onmt/preprocess/corpus.h"
#include "onmt/preprocess/staleness.h"

namespace onmt {

// Sees every corpus before any file is replaced, and throws to leave them all as they were.
using CorpusApproval = std::function<void(const CorpusRecord&)>;

struct OpenedShards {
  std::vector<Corpus> corpora;
  bool were_written = false;  // Any of them, just now.
};

// Opens the shards of every corpus, first writing those that are stale.
OpenedShards prepare_shards(const DataOptions& data, ShardCheck check,
                            const CorpusApproval& approve = {});

// Opens what another process has just prepared, and writes nothing.
std::vector<Corpus> open_shards(const DataOptions& data);

// Creates save_data's folder and waits until no other process is writing under that prefix. The
// lock lasts as long as the result.
File lock_save_data(const DataOptions& data);

}  // namespace onmt
