#include "data/shard_writer.h"

#include "data/binary.h"
#include "data/checksum.h"

namespace onmt {
namespace {

// Small enough that a bucket mixes many places of a corpus, large enough that reads are cheap.
constexpr std::uint32_t kBlockPairs = 256;
constexpr std::size_t kBlockBytes = 1 << 20;

void append_field(std::string& bytes, std::string_view field) {
  append_number(bytes, static_cast<std::uint32_t>(field.size()));
  bytes += field;
}

}  // namespace

ShardWriter::ShardWriter(const Path& path) : file_(path), header_(kShardMagic) {
  append_number(header_, kShardVersion);
  append_number(header_, std::uint32_t{2});
  append_field(header_, kSourceColumn);
  append_field(header_, kTargetColumn);
  file_.write(header_);
  offset_ = header_.size();
}

void ShardWriter::add(std::uint64_t line, std::string_view source, std::string_view target) {
  append_number(block_, line);
  append_field(block_, source);
  append_field(block_, target);
  ++pairs_;
  if (++block_pairs_ == kBlockPairs || block_.size() >= kBlockBytes) write_block();
}

void ShardWriter::write_block() {
  file_.write(block_);
  append_number(index_, offset_);
  append_number(index_, static_cast<std::uint32_t>(block_.size()));
  append_number(index_, block_pairs_);
  append_number(index_, checksum(block_));
  offset_ += block_.size();
  block_.clear();
  block_pairs_ = 0;
}

std::uint64_t ShardWriter::finish() {
  if (block_pairs_ > 0) write_block();
  std::string tail;
  tail.swap(index_);
  const std::uint64_t blocks = tail.size() / kBlockEntryBytes;
  append_number(tail, std::uint64_t{header_.size()});
  append_number(tail, blocks);
  const std::uint64_t digest = checksum(header_ + tail);
  append_number(tail, digest);
  file_.write(tail);
  file_.finish();
  block_.shrink_to_fit();
  return digest;
}

}  // namespace onmt
