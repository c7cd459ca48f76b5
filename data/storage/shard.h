#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "data/base/text_pair.h"
#include "data/storage/block_file.h"

// A shard is a file of sentence pairs as text, in blocks. docs/shard-format.md gives the bytes.
namespace onmt {

// Pairs with the bytes that they refer to. It can be moved, not copied.
struct TextBlock {
  std::vector<char> bytes;
  std::vector<TextPair> pairs;

  explicit TextBlock(std::vector<char> content) : bytes(std::move(content)) {}
  TextBlock(TextBlock&&) = default;
  TextBlock& operator=(TextBlock&&) = default;
  ~TextBlock() = default;

  [[nodiscard]] auto begin() const { return pairs.begin(); }
  [[nodiscard]] auto end() const { return pairs.end(); }
};

// Appends the pair in the layout that a block has.
void append_pair(std::string& block, const TextPair& pair, bool has_alignment);

// Collects pairs into blocks and writes them. One thread uses it.
class ShardWriter {
 public:
  explicit ShardWriter(const Path& path, bool has_alignments = false);

  void add(const TextPair& pair);
  [[nodiscard]] std::uint64_t pairs() const { return pairs_; }

  // These three work as in BlockFileWriter.
  std::uint64_t finish();
  void close() { file_.close(); }
  void commit() { file_.commit(); }

 private:
  void write_block();

  BlockFileWriter file_;
  bool has_alignments_;
  std::string block_;
  std::uint32_t block_pairs_ = 0;
  std::uint64_t pairs_ = 0;
};

// Reads a shard's blocks in any order. Threads may share it.
class ShardReader {
 public:
  explicit ShardReader(Path path);

  [[nodiscard]] const BlockFileReader& file() const { return file_; }

  // Safe from several threads.
  [[nodiscard]] TextBlock read_block(std::size_t block) const;

 private:
  [[nodiscard]] std::size_t find_column(std::string_view name) const;

  BlockFileReader file_;
  std::size_t source_column_;
  std::size_t target_column_;
};

}  // namespace onmt
