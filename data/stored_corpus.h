#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "data/manifest.h"
#include "data/shard_reader.h"

namespace onmt {

// All shards of one corpus, as one sequence of blocks in corpus order.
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
  [[nodiscard]] std::vector<TextPair> read_block(std::size_t block) const;

  // Every block once, in the order of the given pass.
  [[nodiscard]] std::vector<std::size_t> shuffled_blocks(std::uint64_t seed,
                                                         std::uint64_t pass) const;

 private:
  struct BlockPlace {
    std::uint32_t shard;
    std::uint32_t block;
  };

  [[nodiscard]] const BlockEntry& entry(std::size_t block) const;

  std::string name_;
  std::string digest_;
  std::vector<LongPair> longest_;
  std::vector<ShardReader> shards_;
  std::vector<BlockPlace> blocks_;
  std::uint64_t pairs_ = 0;
};

}  // namespace onmt
