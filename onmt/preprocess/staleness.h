#pragma once

#include <vector>

#include "data/storage/manifest.h"
#include "onmt/preprocess/options/data_options.h"

// Tells which shards must be written anew.
namespace onmt {

enum class ShardCheck : std::uint8_t {
  index,        // Enough to start training; blocks are verified as they are read.
  every_block,  // And a pipe is read again, since it may bring new text.
};

// The name, the inputs as they are now, and the options that shape the shards.
CorpusRecord describe_origin(const CorpusOptions& corpus, const DataOptions& data);

bool has_text(const CorpusOptions& corpus);

// The corpora whose shards are missing, damaged or older than their text. Shards whose text is gone
// are never older. Throws UsageError if text is needed and cannot be read.
std::vector<const CorpusOptions*> find_stale(const Manifest& manifest, const DataOptions& data,
                                             ShardCheck check);

}  // namespace onmt
