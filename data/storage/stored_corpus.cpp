#include "data/storage/stored_corpus.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "data/base/checksum.h"
#include "data/base/errors.h"
#include "data/base/paths.h"
#include "data/base/random.h"

namespace onmt {

StoredCorpus::StoredCorpus(const Path& save_data, const CorpusRecord& record)
    : name_(record.name), digest_(record.digest()), longest_(record.longest) {
  for (const ShardRecord& expected : record.shards) {
    const Path path = folder_of(save_data) / expected.file;
    if (!path_exists(path)) {
      throw DataError(fmt::format("{} is missing; run onmt-preprocess again", path.string()));
    }
    const auto shard_number = static_cast<std::uint32_t>(shards_.size());
    const BlockFileReader& shard = shards_.emplace_back(path).file();
    if (to_hex(shard.digest()) != expected.digest) {
      throw DataError(fmt::format("{} is not the shard that {} lists; run onmt-preprocess again",
                                  path.string(), manifest_path(save_data).string()));
    }
    for (std::uint32_t block = 0; block < shard.blocks().size(); ++block) {
      blocks_.push_back({.shard = shard_number, .block = block});
      pairs_ += shard.blocks()[block].pairs;
    }
  }
}

const BlockEntry& StoredCorpus::entry(std::size_t block) const {
  const BlockPlace at = place(block);
  return shards_[at.shard].file().blocks()[at.block];
}

TextBlock StoredCorpus::read_block(std::size_t block) const {
  const BlockPlace at = place(block);
  return shards_[at.shard].read_block(at.block);
}

std::vector<std::size_t> StoredCorpus::shuffled_blocks(std::uint64_t seed,
                                                       std::uint64_t pass) const {
  std::vector<std::size_t> order(blocks());
  std::iota(order.begin(), order.end(), std::size_t{0});
  Random(derive_key(seed, RandomUse::block_order, {checksum(name_), pass})).shuffle(order);
  return order;
}

std::vector<std::size_t> StoredCorpus::sample_blocks(std::uint64_t pairs,
                                                     std::uint64_t bytes) const {
  std::vector<std::size_t> sample;
  for (const std::size_t block : shuffled_blocks(/*seed=*/0, /*pass=*/0)) {
    if (pairs == 0 || bytes == 0) break;
    sample.push_back(block);
    pairs -= std::min<std::uint64_t>(pairs, block_pairs(block));
    bytes -= std::min<std::uint64_t>(bytes, block_bytes(block));
  }
  return sample;
}

}  // namespace onmt
