#pragma once

#include <cstdint>
#include <vector>

#include "data/file.h"
#include "data/shard_format.h"

namespace onmt {

// A shard's verified index. It keeps no file open, so a corpus may have any number of shards.
// Damage is a DataError: to the header or index on opening, to a block on reading it.
class ShardReader {
 public:
  explicit ShardReader(Path path);

  [[nodiscard]] const std::vector<BlockEntry>& blocks() const { return blocks_; }
  // Covers every byte of the file, through the blocks' checksums in the index.
  [[nodiscard]] std::uint64_t digest() const { return digest_; }

  // Safe from several threads.
  [[nodiscard]] std::vector<TextPair> read_block(std::size_t block) const;

 private:
  [[nodiscard]] std::string damage_message(std::string_view finding) const;
  void check_version(const File& file) const;
  void parse_columns(std::string_view header);
  void parse_index(std::string_view index, std::uint64_t blocks_begin, std::uint64_t blocks_end);

  Path path_;
  std::vector<std::string> columns_;
  std::vector<BlockEntry> blocks_;
  std::uint64_t digest_ = 0;
};

}  // namespace onmt
