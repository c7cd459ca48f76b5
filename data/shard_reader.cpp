#include "data/shard_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "data/binary.h"
#include "data/checksum.h"
#include "data/errors.h"

namespace onmt {
namespace {

constexpr std::size_t kPreambleBytes = kShardMagic.size() + sizeof kShardVersion;
constexpr std::uint64_t kMaxHeaderBytes = 1 << 16;
constexpr std::uint64_t kMaxBlocks = 1 << 24;
constexpr std::uint32_t kMaxBlockBytes = 1 << 26;

std::string_view read_field(BinaryReader& reader) {
  return reader.bytes(reader.number<std::uint32_t>());
}

}  // namespace

ShardReader::ShardReader(Path path) : path_(std::move(path)) {
  const File file = File::open(path_);
  const std::uint64_t size = file.size();
  const std::string misfit = damage_message("its size does not match its index");
  if (size < kPreambleBytes + kShardFooterBytes) throw DataError(misfit);
  check_version(file);

  const std::string footer_bytes = file.read_at(size - kShardFooterBytes, kShardFooterBytes);
  BinaryReader footer(footer_bytes, misfit);
  const auto header_bytes = footer.number<std::uint64_t>();
  const auto block_count = footer.number<std::uint64_t>();
  digest_ = footer.number<std::uint64_t>();
  const std::uint64_t tail_bytes = (block_count * kBlockEntryBytes) + kShardFooterBytes;
  if (header_bytes > kMaxHeaderBytes || block_count > kMaxBlocks ||
      header_bytes + tail_bytes > size) {
    throw DataError(misfit);
  }

  const std::string header = file.read_at(0, header_bytes);
  const std::string tail = file.read_at(size - tail_bytes, tail_bytes - sizeof digest_);
  if (checksum(header + tail) != digest_) {
    throw DataError(damage_message("its header or index fails its checksum"));
  }
  parse_columns(header);
  parse_index(std::string_view(tail).substr(0, block_count * kBlockEntryBytes), header_bytes,
              size - tail_bytes);
}

std::string ShardReader::damage_message(std::string_view finding) const {
  return fmt::format("{} is damaged: {}; run onmt-preprocess again", path_.string(), finding);
}

void ShardReader::check_version(const File& file) const {
  const std::string bytes = file.read_at(0, kPreambleBytes);
  BinaryReader preamble(bytes, damage_message("it has no header"));
  if (preamble.bytes(kShardMagic.size()) != kShardMagic) {
    throw DataError(damage_message("it does not start like a shard"));
  }
  if (const auto version = preamble.number<std::uint32_t>(); version != kShardVersion) {
    throw DataError(fmt::format("{} has shard format {}, and this release reads format {}; upgrade",
                                path_.string(), version, kShardVersion));
  }
}

void ShardReader::parse_columns(std::string_view header) {
  BinaryReader reader(header, damage_message("its header is incomplete"));
  reader.bytes(kPreambleBytes);
  for (auto left = reader.number<std::uint32_t>(); left > 0; --left) {
    columns_.emplace_back(read_field(reader));
  }
  for (const std::string_view column : {kSourceColumn, kTargetColumn}) {
    if (std::ranges::count(columns_, column) != 1) {
      throw DataError(damage_message(fmt::format("it needs one column '{}'", column)));
    }
  }
}

void ShardReader::parse_index(std::string_view index, std::uint64_t blocks_begin,
                              std::uint64_t blocks_end) {
  const std::string misfit = damage_message("its index does not match its blocks");
  BinaryReader reader(index, misfit);
  blocks_.resize(index.size() / kBlockEntryBytes);
  for (BlockEntry& block : blocks_) {
    block.offset = reader.number<std::uint64_t>();
    block.bytes = reader.number<std::uint32_t>();
    block.pairs = reader.number<std::uint32_t>();
    block.checksum = reader.number<std::uint64_t>();
    if (block.offset != blocks_begin || block.bytes > kMaxBlockBytes || block.pairs == 0 ||
        block.pairs > block.bytes / sizeof(TextPair::line)) {
      throw DataError(misfit);
    }
    blocks_begin += block.bytes;
  }
  if (blocks_begin != blocks_end) throw DataError(misfit);
}

std::vector<TextPair> ShardReader::read_block(std::size_t block) const {
  const BlockEntry& entry = blocks_.at(block);
  const std::string bytes = File::open(path_).read_at(entry.offset, entry.bytes);
  if (checksum(bytes) != entry.checksum) {
    throw DataError(damage_message(fmt::format("block {} fails its checksum", block)));
  }
  BinaryReader reader(bytes, damage_message(fmt::format("block {} is incomplete", block)));
  std::vector<TextPair> pairs(entry.pairs);
  for (TextPair& pair : pairs) {
    pair.line = reader.number<std::uint64_t>();
    for (const std::string& column : columns_) {
      const std::string_view field = read_field(reader);
      if (column == kSourceColumn) pair.source = field;
      if (column == kTargetColumn) pair.target = field;
    }
  }
  return pairs;
}

}  // namespace onmt
