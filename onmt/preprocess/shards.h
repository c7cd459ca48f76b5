#pragma once

#include <functional>
#include <vector>

#include "data/storage/manifest.h"
#include "onmt/preprocess/corpus.h"
#include "onmt/preprocess/options/data_options.h"

// Keeps the shards of all corpora up to date: finds those that are stale, writes them again, and
// opens them.
namespace onmt {

// How thoroughly existing shards are checked.
enum class ShardCheck : std::uint8_t {
  index,        // Enough to start training; blocks are verified as they are read.
  every_block,  // Also reads a pipe again, since it may bring new text.
};

// Is called with every corpus's record before any file is replaced. If it throws, all files stay as
// they were.
using CorpusApproval = std::function<void(const CorpusRecord&)>;

struct OpenedShards {
  std::vector<Corpus> corpora;
  bool were_written = false;  // Whether this call wrote any of them.
};

// Opens the shards of every corpus, first writing those that are stale.
OpenedShards prepare_shards(const DataOptions& data, ShardCheck check,
                            const CorpusApproval& approve = {});

bool has_stale_shards(const DataOptions& data);

// Opens what another process has just prepared, and writes nothing.
std::vector<Corpus> open_shards(const DataOptions& data);

// Creates save_data's folder and waits until no other process is writing under that prefix. The
// lock lasts as long as the result.
File lock_save_data(const DataOptions& data);

}  // namespace onmt
