#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "data/storage/manifest.h"
#include "data/storage/shard.h"

// Reads a preprocessed corpus from its shards.
namespace onmt {

struct BlockPlace {
  std::uint32_t shard;
  std::uint32_t block;  // In that shard.
};

// All shards of one corpus, as one sequence of blocks in corpus order. Threads may share it.
class StoredCorpus {
 public:
  // Throws DataError if a shard is missing, damaged, or not the one that the record names.
  StoredCorpus(const Path& save_data, const CorpusRecord& record);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint64_t pairs() const { return pairs_; }
  [[nodiscard]] std::size_t blocks() const { return blocks_.size(); }
  [[nodiscard]] const std::string& digest() const { return digest_; }

  // The longest pairs by bytes, longest first.
  [[nodiscard]] const std::vector<LongPair>& longest() const { return longest_; }

  [[nodiscard]] std::uint32_t block_pairs(std::size_t block) const { return entry(block).pairs; }
  [[nodiscard]] std::uint32_t block_bytes(std::size_t block) const { return entry(block).bytes; }
  // Safe from several threads.
  [[nodiscard]] TextBlock read_block(std::size_t block) const;

  [[nodiscard]] const std::vector<ShardReader>& shards() const { return shards_; }
  [[nodiscard]] BlockPlace place(std::size_t block) const { return blocks_.at(block); }

  // Every block once, in the order of the given pass.
  [[nodiscard]] std::vector<std::size_t> shuffled_blocks(std::uint64_t seed,
                                                         std::uint64_t pass) const;

  // Blocks from all over the corpus, the same ones on every call, until their pairs or their bytes
  // reach the limit.
  [[nodiscard]] std::vector<std::size_t> sample_blocks(std::uint64_t pairs,
                                                       std::uint64_t bytes) const;

 private:
  [[nodiscard]] const BlockEntry& entry(std::size_t block) const;

  std::string name_;
  std::string digest_;
  std::vector<LongPair> longest_;
  std::vector<ShardReader> shards_;
  std::vector<BlockPlace> blocks_;
  std::uint64_t pairs_ = 0;
};

}  // namespace onmt
