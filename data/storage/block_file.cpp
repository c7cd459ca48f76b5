#include "data/storage/block_file.h"

#include <fmt/format.h>

#include <utility>

#include "data/base/binary.h"
#include "data/base/checksum.h"
#include "data/base/errors.h"

namespace onmt {
namespace {

constexpr std::size_t kPreambleBytes = 12;
constexpr std::size_t kEntryBytes = 24;
constexpr std::size_t kFooterBytes = 24;
constexpr std::uint64_t kMaxHeaderBytes = 1 << 16;
constexpr std::uint64_t kMaxBlocks = 1 << 24;
constexpr std::uint32_t kMaxBlockBytes = 1 << 26;
constexpr std::size_t kLeastBytesPerPair = 8;
constexpr std::size_t kWriteBytes = 1 << 20;

}  // namespace

BlockFileWriter::BlockFileWriter(const Path& path, const BlockFileKind& kind,
                                 const std::vector<std::string>& fields)
    : file_(path), header_(kind.magic) {
  append_number(header_, kind.version);
  append_number(header_, static_cast<std::uint32_t>(fields.size()));
  for (const std::string& field : fields) append_field(header_, field);
  unwritten_ = header_;
  offset_ = header_.size();
}

void BlockFileWriter::write_block(std::string_view bytes, std::uint32_t pairs) {
  append_number(index_, offset_);
  append_number(index_, static_cast<std::uint32_t>(bytes.size()));
  append_number(index_, pairs);
  append_number(index_, checksum(bytes));
  offset_ += bytes.size();
  if (unwritten_.append(bytes).size() < kWriteBytes) return;
  file_.write(unwritten_);
  file_.start_sync();
  unwritten_.clear();
}

std::uint64_t BlockFileWriter::finish() {
  // The buffers are freed here, because many files may be waiting for their commit.
  std::string tail;
  std::string rest;
  tail.swap(index_);
  rest.swap(unwritten_);
  const std::uint64_t blocks = tail.size() / kEntryBytes;
  append_number(tail, std::uint64_t{header_.size()});
  append_number(tail, blocks);
  const std::uint64_t digest = checksum(header_ + tail);
  append_number(tail, digest);
  file_.write(rest.append(tail));
  file_.start_sync();
  return digest;
}

BlockFileReader::BlockFileReader(Path path, const BlockFileKind& kind) : path_(std::move(path)) {
  File file = File::open(path_);
  const std::uint64_t size = file.size();
  const std::string misfit = damage_message("its size does not match its index");
  if (size < kPreambleBytes + kFooterBytes) throw DataError(misfit);

  const std::string ends =
      file.read_at(0, kPreambleBytes) + file.read_at(size - kFooterBytes, kFooterBytes);
  BinaryReader reader(ends, misfit);
  if (reader.bytes(kind.magic.size()) != kind.magic) {
    throw DataError(damage_message(fmt::format("it does not start like a {}", kind.name)));
  }
  if (const auto version = reader.number<std::uint32_t>(); version != kind.version) {
    throw DataError(fmt::format("{} has {} format {}, and this release reads format {}; upgrade",
                                path_.string(), kind.name, version, kind.version));
  }
  const auto header_bytes = reader.number<std::uint64_t>();
  const auto block_count = reader.number<std::uint64_t>();
  digest_ = reader.number<std::uint64_t>();
  const std::uint64_t tail_bytes = (block_count * kEntryBytes) + kFooterBytes;
  if (header_bytes > kMaxHeaderBytes || block_count > kMaxBlocks ||
      header_bytes + tail_bytes > size) {
    throw DataError(misfit);
  }

  const std::string header = file.read_at(0, header_bytes);
  const std::string tail = file.read_at(size - tail_bytes, tail_bytes - sizeof digest_);
  if (checksum(header + tail) != digest_) {
    throw DataError(damage_message("its header or index fails its checksum"));
  }
  reader = BinaryReader(header, damage_message("its header is incomplete"));
  reader.bytes(kPreambleBytes);
  for (auto left = reader.number<std::uint32_t>(); left > 0; --left) {
    fields_.emplace_back(reader.field());
  }
  parse_index(std::string_view(tail).substr(0, block_count * kEntryBytes), header_bytes,
              size - tail_bytes);
  if (file.may_stay_open()) file_ = std::make_shared<File>(std::move(file));
}

std::string BlockFileReader::damage_message(std::string_view finding) const {
  return fmt::format("{} is damaged: {}; run onmt-preprocess again", path_.string(), finding);
}

void BlockFileReader::parse_index(std::string_view index, std::uint64_t blocks_begin,
                                  std::uint64_t blocks_end) {
  const std::string misfit = damage_message("its index does not match its blocks");
  BinaryReader reader(index, misfit);
  blocks_.resize(index.size() / kEntryBytes);
  for (BlockEntry& block : blocks_) {
    block.offset = reader.number<std::uint64_t>();
    block.bytes = reader.number<std::uint32_t>();
    block.pairs = reader.number<std::uint32_t>();
    block.checksum = reader.number<std::uint64_t>();
    if (block.offset != blocks_begin || block.bytes > kMaxBlockBytes || block.pairs == 0 ||
        block.pairs > block.bytes / kLeastBytesPerPair) {
      throw DataError(misfit);
    }
    blocks_begin += block.bytes;
  }
  if (blocks_begin != blocks_end) throw DataError(misfit);
}

std::vector<char> BlockFileReader::read_block(std::size_t block) const {
  const BlockEntry& entry = blocks_.at(block);
  std::vector<char> bytes(entry.bytes);
  if (file_) {
    file_->read_at(entry.offset, bytes);
  } else {
    File::open(path_).read_at(entry.offset, bytes);
  }
  if (checksum({bytes.data(), bytes.size()}) != entry.checksum) {
    throw DataError(damage_message(fmt::format("block {} fails its checksum", block)));
  }
  return bytes;
}

}  // namespace onmt
