#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "data/base/file.h"
#include "data/base/text_pair.h"

// The manifest lists the shards that preprocessing has written. It is written last, so it exists
// only beside complete shards. docs/shard-format.md gives its keys.
namespace onmt {

// How an input looked when it was read; a difference makes the shards stale.
struct InputStamp {
  std::string path;
  std::uint64_t bytes = 0;
  std::int64_t modified_ns = 0;

  static InputStamp of(const Path& path);
  bool operator==(const InputStamp&) const = default;
};

struct ShardRecord {
  std::string file;  // In the manifest's folder.
  std::uint64_t pairs = 0;
  std::string digest;
};

struct LongPair {
  std::uint64_t index = 0;  // Among the corpus's stored pairs, from 0.
  std::uint64_t line = 0;
  std::uint64_t bytes = 0;  // Both sides together.
};

struct CorpusRecord {
  std::string name;
  std::vector<InputStamp> inputs;
  // The options that shaped the shards. Those at their default are left out, so that an option of a
  // later release makes no shards stale.
  std::map<std::string, std::string> options;
  std::uint64_t pairs_read = 0;
  std::uint64_t pairs = 0;  // Stored.
  DropCounts dropped;
  std::uint64_t repaired = 0;  // For this and the next, see ReadTotals.
  std::uint64_t stripped_tags = 0;
  std::string findings;  // From PairReader::findings.
  std::vector<LongPair> longest;
  std::vector<ShardRecord> shards;

  // A digest of the stored content. It stays the same if the shards are moved, or rebuilt from the
  // same text.
  [[nodiscard]] std::string digest() const;
};

struct Manifest {
  std::vector<CorpusRecord> corpora;
  // The data options that onmt-train adopts when it is given this prefix as `data`.
  std::map<std::string, std::vector<std::string>> options;

  [[nodiscard]] const CorpusRecord* find(std::string_view name) const;
};

Path manifest_path(const Path& save_data);

// Throws DataError if the file is damaged. One from a later release gets a plain UsageError, so
// that no caller takes it for damage and rebuilds it.
Manifest read_manifest(const Path& save_data);
void write_manifest(const Path& save_data, const Manifest& manifest);

}  // namespace onmt
