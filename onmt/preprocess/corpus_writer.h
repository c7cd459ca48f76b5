#pragma once

#include <deque>

#include "data/storage/manifest.h"
#include "data/storage/shard.h"

namespace onmt {

// One corpus's new shards, under temporary names until they are committed.
class PendingCorpus {
 public:
  // `record` has the name, inputs and options.
  PendingCorpus(CorpusRecord record, Path save_data, std::uint64_t shard_size);

  void add(const TextPair& pair);
  void drop(std::string_view reason) { ++record_.dropped[std::string(reason)]; }
  // After the last pair, of which there must be one.
  void finish();

  [[nodiscard]] CorpusRecord& record() { return record_; }
  [[nodiscard]] const CorpusRecord& record() const { return record_; }

  // Without this call the shards are removed.
  void commit();

 private:
  [[nodiscard]] Path shard_path(std::size_t number) const;
  void finish_shard();
  void note_length(const TextPair& pair);

  CorpusRecord record_;
  Path save_data_;
  std::uint64_t shard_size_;
  std::deque<ShardWriter> shards_;
};

}  // namespace onmt
