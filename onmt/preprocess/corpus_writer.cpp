#include "onmt/preprocess/corpus_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "data/base/checksum.h"
#include "data/base/paths.h"

namespace onmt {
namespace {

constexpr std::size_t kLongestKept = 8;

}  // namespace

PendingCorpus::PendingCorpus(CorpusRecord record, Path save_data, std::uint64_t shard_size)
    : record_(std::move(record)), save_data_(std::move(save_data)), shard_size_(shard_size) {
  // What a killed process has left.
  for (std::size_t number = 0;; ++number) {
    const Path leftover = with_suffix(shard_path(number), kTemporarySuffix);
    if (!path_exists(leftover)) break;
    remove_file(leftover);
  }
}

Path PendingCorpus::shard_path(std::size_t number) const {
  return with_suffix(save_data_, fmt::format(".{}.{}.shard", file_name_part(record_.name), number));
}

void PendingCorpus::add(const TextPair& pair) {
  if (shards_.empty() || shards_.back().pairs() == shard_size_) {
    if (!shards_.empty()) finish_shard();
    const Path path = shard_path(shards_.size());
    shards_.emplace_back(path);
    record_.shards.push_back({.file = path.filename().string()});
  }
  shards_.back().add(pair);
  note_length(pair);
  ++record_.pairs;
}

void PendingCorpus::finish() {
  finish_shard();
  shards_.back().close();
}

void PendingCorpus::finish_shard() {
  // By now the disk has had time for the one before.
  if (shards_.size() > 1) shards_[shards_.size() - 2].close();
  record_.shards.back().pairs = shards_.back().pairs();
  record_.shards.back().digest = to_hex(shards_.back().finish());
}

void PendingCorpus::note_length(const TextPair& pair) {
  const std::uint64_t bytes = pair.source.size() + pair.target.size();
  auto& longest = record_.longest;
  if (longest.size() == kLongestKept && bytes <= longest.back().bytes) return;
  longest.insert(std::ranges::upper_bound(longest, bytes, std::greater(), &LongPair::bytes),
                 {.index = record_.pairs, .line = pair.line, .bytes = bytes});
  if (longest.size() > kLongestKept) longest.pop_back();
}

void PendingCorpus::commit() {
  for (ShardWriter& shard : shards_) shard.commit();
}

}  // namespace onmt
