#include "data/storage/ids_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "data/base/binary.h"
#include "data/base/checksum.h"
#include "data/base/errors.h"
#include "data/base/paths.h"

namespace onmt {
namespace {

constexpr BlockFileKind kIds{.magic = "ONMT_IDS", .version = 1, .name = "file of ids"};

std::vector<std::string> header_fields(const BlockFileReader& shard,
                                       const std::string& fingerprint) {
  return {to_hex(shard.digest()), fingerprint};
}

std::string_view as_bytes(std::span<const TokenId> ids) {
  return {reinterpret_cast<const char*>(ids.data()), ids.size_bytes()};
}

}  // namespace

// A dropped pair has no source, and its reason in place of the target.
void append_ids(std::string& block, const EncodedPair& pair, std::string_view drop_reason) {
  append_number(block, pair.line);
  append_field(block, drop_reason.empty() ? as_bytes(pair.source) : "");
  append_field(block, drop_reason.empty() ? as_bytes(pair.target) : drop_reason);
}

Path ids_path(const Path& shard) {
  return with_suffix(shard, ".ids");
}

BlockFileWriter create_ids_file(const BlockFileReader& shard, const std::string& fingerprint) {
  return {ids_path(shard.path()), kIds, header_fields(shard, fingerprint)};
}

IdsReader::IdsReader(const BlockFileReader& shard, const std::string& fingerprint,
                     BothSides<TokenId> vocabulary_sizes)
    : file_(ids_path(shard.path()), kIds), vocabulary_sizes_(vocabulary_sizes) {
  if (file_.fields() != header_fields(shard, fingerprint) ||
      !std::ranges::equal(file_.blocks(), shard.blocks(), {}, &BlockEntry::pairs,
                          &BlockEntry::pairs)) {
    throw DataError(fmt::format("{} is stale", file_.path().string()));
  }
}

void IdsReader::read(std::size_t block, std::uint32_t begin, std::uint32_t end,
                     const IdsVisitor& visit) const {
  const std::vector<char> bytes = file_.read_block(block);
  const std::string malformed = file_.damage_message(fmt::format("block {} is malformed", block));
  BinaryReader reader({bytes.data(), bytes.size()}, malformed);
  BothSides<std::vector<TokenId>> ids;
  for (std::uint32_t pair = 0; pair < end; ++pair) {
    const auto line = reader.number<std::uint64_t>();
    const BothSides<std::string_view> fields{reader.field(), reader.field()};
    if (pair < begin) continue;
    if (fields.target.empty()) throw DataError(malformed);
    if (fields.source.empty()) {
      visit({.line = line}, fields.target);
      continue;
    }
    for (const Side side : kSides) {
      if (fields[side].size() % sizeof(TokenId) != 0) throw DataError(malformed);
      ids[side].resize(fields[side].size() / sizeof(TokenId));
      std::memcpy(ids[side].data(), fields[side].data(), fields[side].size());
      const auto [lowest, highest] = std::ranges::minmax(ids[side]);
      if (lowest < 0 || highest >= vocabulary_sizes_[side]) throw DataError(malformed);
    }
    visit({.source = ids.source, .target = ids.target, .line = line}, "");
  }
}

}  // namespace onmt
