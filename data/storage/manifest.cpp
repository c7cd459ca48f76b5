#include "data/storage/manifest.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "data/base/atomic_file.h"
#include "data/base/checksum.h"
#include "data/base/errors.h"
#include "data/base/json.h"
#include "data/base/paths.h"

namespace onmt {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(InputStamp, path, bytes, modified_ns)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ShardRecord, file, pairs, digest)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LongPair, index, line, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CorpusRecord, name, inputs, options, pairs_read, pairs, dropped,
                                   repaired, stripped_tags, findings, longest, shards)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest, corpora, options)

namespace {

constexpr std::string_view kFormat = "onmt-manifest";
constexpr int kVersion = 1;
constexpr std::uint64_t kMaxManifestBytes = 1 << 28;

}  // namespace

InputStamp InputStamp::of(const Path& path) {
  // A pipe has no size or time.
  std::error_code ignored;
  const Path file = file_holding(path);
  if (!std::filesystem::is_regular_file(file, ignored)) return {.path = path.string()};
  const auto modified = std::chrono::file_clock::to_sys(std::filesystem::last_write_time(file));
  return {.path = path.string(),
          .bytes = std::filesystem::file_size(file),
          .modified_ns = std::chrono::nanoseconds(modified.time_since_epoch()).count()};
}

std::string CorpusRecord::digest() const {
  std::string digests;
  for (const ShardRecord& shard : shards) digests += shard.digest;
  return to_hex(checksum(digests));
}

const CorpusRecord* Manifest::find(std::string_view name) const {
  const auto found = std::ranges::find(corpora, name, &CorpusRecord::name);
  return found == corpora.end() ? nullptr : &*found;
}

Path manifest_path(const Path& save_data) {
  return with_suffix(save_data, ".manifest.json");
}

Manifest read_manifest(const Path& save_data) {
  const std::string name = manifest_path(save_data).string();
  const std::string damaged = fmt::format("{} is damaged; run onmt-preprocess again", name);
  try {
    Json json = parse_json(read_whole_file(name, kMaxManifestBytes));
    if (json.at("format") != kFormat) throw DataError(damaged);
    if (const int version = json.at("format_version"); version != kVersion) {
      throw UsageError(fmt::format("{} has format {}, and this release reads format {}; upgrade",
                                   name, version, kVersion));
    }
    const std::string stated = json.at("checksum");
    json.erase("checksum");
    if (to_hex(checksum(json.dump())) != stated) throw DataError(damaged);
    // A whole number that is too large is parsed as a real one, and cannot be converted back.
    for (const Json& value : json.flatten()) {
      if (value.is_number_float()) throw DataError(damaged);
    }
    return json.get<Manifest>();
  } catch (const Json::exception&) {
    throw DataError(damaged);
  }
}

void write_manifest(const Path& save_data, const Manifest& manifest) {
  Json json = manifest;
  json["format"] = kFormat;
  json["format_version"] = kVersion;
  json["checksum"] = to_hex(checksum(json.dump()));
  write_atomically(manifest_path(save_data), json.dump(2) + '\n');
}

}  // namespace onmt
