#include "data/storage/shard.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "data/base/binary.h"
#include "data/base/errors.h"
#include "data/base/text.h"

namespace onmt {
namespace {

constexpr BlockFileKind kShard{.magic = "ONMTSHRD", .version = 1, .name = "shard"};
// Small enough that a bucket mixes many places of a corpus, large enough that reads are cheap.
constexpr std::uint32_t kBlockPairs = 256;
constexpr std::size_t kBlockBytes = 1 << 20;
constexpr const char* kAlignmentColumn = "align";

}  // namespace

void append_pair(std::string& block, const TextPair& pair, bool has_alignment) {
  append_number(block, pair.line);
  append_field(block, pair.source);
  append_field(block, pair.target);
  if (has_alignment) append_field(block, pair.alignment);
}

ShardWriter::ShardWriter(const Path& path, bool has_alignments)
    : file_(path, kShard,
            has_alignments ? Tokens{"src", "tgt", kAlignmentColumn} : Tokens{"src", "tgt"}),
      has_alignments_(has_alignments) {}

void ShardWriter::add(const TextPair& pair) {
  append_pair(block_, pair, has_alignments_);
  ++pairs_;
  if (++block_pairs_ == kBlockPairs || block_.size() >= kBlockBytes) write_block();
}

void ShardWriter::write_block() {
  file_.write_block(block_, std::exchange(block_pairs_, 0));
  block_.clear();
}

std::uint64_t ShardWriter::finish() {
  if (block_pairs_ > 0) write_block();
  block_.shrink_to_fit();
  return file_.finish();
}

ShardReader::ShardReader(Path path)
    : file_(std::move(path), kShard),
      source_column_(find_column("src")),
      target_column_(find_column("tgt")) {}

std::size_t ShardReader::find_column(std::string_view name) const {
  const std::vector<std::string>& columns = file_.fields();
  if (std::ranges::count(columns, name) != 1) {
    throw DataError(file_.damage_message(fmt::format("it needs one column '{}'", name)));
  }
  return static_cast<std::size_t>(std::ranges::find(columns, name) - columns.begin());
}

TextBlock ShardReader::read_block(std::size_t block) const {
  TextBlock text(file_.read_block(block));
  BinaryReader reader({text.bytes.data(), text.bytes.size()},
                      file_.damage_message(fmt::format("block {} is incomplete", block)));
  text.pairs.resize(file_.blocks()[block].pairs);
  for (TextPair& pair : text.pairs) {
    pair.line = reader.number<std::uint64_t>();
    for (std::size_t column = 0; column < file_.fields().size(); ++column) {
      const std::string_view field = reader.field();
      if (column == source_column_) pair.source = field;
      if (column == target_column_) pair.target = field;
      if (file_.fields()[column] == kAlignmentColumn) pair.alignment = field;
    }
  }
  return text;
}

}  // namespace onmt
