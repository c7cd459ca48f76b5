#pragma once

#include <deque>

#include "data/manifest.h"
#include "data/shard_writer.h"
#include "onmt/recipe/data_options.h"

namespace onmt {

// One corpus's new shards, complete but still under temporary names.
class PendingCorpus {
 public:
  // Reads the corpus's files to their end. Throws DataError if they do not pair up or leave no
  // pair.
  PendingCorpus(const CorpusOptions& corpus, const Path& save_data, std::uint64_t shard_size);

  [[nodiscard]] const CorpusRecord& record() const { return record_; }

  // Without this call the shards are removed.
  void commit();

 private:
  void store(const Path& save_data, const std::string& source, const std::string& target);
  void finish_shard();
  void note_length(std::uint64_t bytes);

  CorpusRecord record_;
  std::deque<ShardWriter> shards_;
};

}  // namespace onmt
