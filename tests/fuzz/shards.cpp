// Shards, files of ids and manifests. Checksums are set right, or no change would get past them.

#include <cstring>

#include "data/base/checksum.h"
#include "data/base/json.h"
#include "data/storage/ids_file.h"
#include "data/storage/manifest.h"
#include "data/storage/shard.h"
#include "tests/fuzz/fuzz.h"

namespace onmt::fuzz {
namespace {

std::string sealed(std::string file) {
  constexpr std::size_t kEntry = 24;
  if (file.size() < kEntry) return file;
  const auto number_at = [&](std::size_t offset, std::size_t bytes = 8) {
    std::uint64_t value = 0;
    std::memcpy(&value, &file[offset], bytes);
    return std::min<std::size_t>(value, file.size());
  };
  const auto put = [&](std::size_t offset, const std::string& covered) {
    const std::uint64_t value = checksum(covered);
    std::memcpy(&file[offset], &value, sizeof value);
  };
  const std::size_t footer = file.size() - kEntry;
  const std::size_t index = footer - (kEntry * std::min(number_at(footer + 8), footer / kEntry));
  for (std::size_t entry = index; entry < footer; entry += kEntry) {
    put(entry + 16, file.substr(number_at(entry), number_at(entry + 8, 4)));
  }
  put(footer + 16, file.substr(0, number_at(footer)) + file.substr(index, footer + 16 - index));
  return file;
}

void read_shard(std::string_view bytes) {
  const ShardReader shard(as_file(sealed(std::string(bytes))));
  for (std::size_t block = 0; block < shard.file().blocks().size(); ++block) {
    for (const TextPair& pair : shard.read_block(block)) {
      require(pair.source.size() + pair.target.size() < bytes.size());
    }
  }
}

// The bytes are the one block of the ids of a shard with two pairs.
void read_ids(std::string_view bytes) {
  static const ShardReader shard = [] {
    ShardWriter writer("two");
    for (const std::uint64_t line : {1U, 2U}) writer.add({line, "a", "b"});
    writer.finish();
    writer.commit();
    return ShardReader("two");
  }();
  BlockFileWriter writer = create_ids_file(shard.file(), "");
  writer.write_block(bytes, 2);
  writer.finish();
  writer.commit();
  IdsReader(shard.file(), "", {1000, 1000}).read(0, 0, 2, [](const EncodedPair& pair, auto reason) {
    require(pair.source.empty() != reason.empty());
    for (const TokenId id : pair.target) require(id >= 0 && id < 1000);
  });
}

void read_sealed_manifest(std::string_view bytes) {
  std::string text(bytes);
  if (Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false); json.is_object()) {
    json.erase("checksum");
    json["checksum"] = to_hex(checksum(json.dump()));
    text = json.dump();
  }
  as_file(text, manifest_path("input"));
  for (const CorpusRecord& record : read_manifest("input").corpora)
    require(!record.digest().empty());
}

}  // namespace

void run(std::string_view bytes, unsigned choice) {
  if (choice % 3 == 0) read_shard(bytes);
  if (choice % 3 == 1) read_sealed_manifest(bytes);
  if (choice % 3 == 2) read_ids(bytes);
}

}  // namespace onmt::fuzz
