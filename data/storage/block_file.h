#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "data/base/atomic_file.h"

// The container of shards and of their ids: a header of fields, checksummed blocks of pairs, and an
// index. docs/shard-format.md gives the bytes.
namespace onmt {

struct BlockFileKind {
  std::string_view magic;  // Eight bytes.
  std::uint32_t version;
  std::string_view name;  // For messages.
};

struct BlockEntry {
  std::uint64_t offset = 0;
  std::uint32_t bytes = 0;
  std::uint32_t pairs = 0;
  std::uint64_t checksum = 0;
};

// Writes a block file under a temporary name, keeping its index in memory until the end. One thread
// uses it.
class BlockFileWriter {
 public:
  BlockFileWriter(const Path& path, const BlockFileKind& kind,
                  const std::vector<std::string>& fields);

  // The reader requires each pair to take eight bytes or more.
  void write_block(std::string_view bytes, std::uint32_t pairs);

  // Completes the file under its temporary name and returns the digest of its content.
  std::uint64_t finish();
  // Syncs and closes a finished file, so that many files can wait for their commit.
  void close() { file_.finish(); }
  // Gives a finished file its name. Without this call it is removed.
  void commit() { file_.commit(); }

 private:
  AtomicFile file_;
  std::string header_;
  std::string index_;
  std::string unwritten_;
  std::uint64_t offset_ = 0;
};

// Holds a block file's verified index, and reads its blocks. Threads may share it. It keeps the
// file open, so that replacing or removing that does not disturb a live run; but once the process
// has used half of the descriptors that it may have, further files are opened for each block.
// Damage is a DataError: on opening if it is in the header or the index, and otherwise on reading
// the block.
class BlockFileReader {
 public:
  BlockFileReader(Path path, const BlockFileKind& kind);

  [[nodiscard]] const std::vector<std::string>& fields() const { return fields_; }
  [[nodiscard]] const std::vector<BlockEntry>& blocks() const { return blocks_; }
  // Covers every byte of the file, through the blocks' checksums in the index.
  [[nodiscard]] std::uint64_t digest() const { return digest_; }
  [[nodiscard]] const Path& path() const { return path_; }

  // Safe from several threads.
  [[nodiscard]] std::vector<char> read_block(std::size_t block) const;

  [[nodiscard]] std::string damage_message(std::string_view finding) const;

 private:
  void parse_index(std::string_view index, std::uint64_t blocks_begin, std::uint64_t blocks_end);

  Path path_;
  std::shared_ptr<const File> file_;  // Null if it is not kept open.
  std::vector<std::string> fields_;
  std::vector<BlockEntry> blocks_;
  std::uint64_t digest_ = 0;
};

}  // namespace onmt
