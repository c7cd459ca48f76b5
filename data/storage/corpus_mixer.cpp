#include "data/storage/corpus_mixer.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace onmt {

CorpusMixer::CorpusMixer(std::vector<WeightedCorpus> corpora, std::uint64_t bucket_size,
                         std::uint64_t seed)
    : corpora_(std::move(corpora)), seed_(seed) {
  double pairs_per_weight = 0;
  for (std::size_t index = 0; index < corpora_.size(); ++index) {
    const auto pairs = static_cast<double>(corpora_[index].corpus->pairs());
    const double weight = corpora_[index].weight;
    if (weight == 0 || pairs / weight <= pairs_per_weight) continue;
    pairs_per_weight = pairs / weight;
    slowest_ = index;
  }
  double epoch_pairs = 0;
  for (const auto& entry : corpora_) {
    epoch_pairs += pairs_per_epoch_.emplace_back(std::round(entry.weight * pairs_per_weight));
  }
  buckets_per_epoch_ =
      static_cast<std::uint64_t>(std::ceil(epoch_pairs / static_cast<double>(bucket_size)));
}

BucketPosition CorpusMixer::start() const {
  return {.bucket = 0, .pairs_drawn = std::vector<std::uint64_t>(corpora_.size(), 0)};
}

void CorpusMixer::renumber(BucketPosition& position) const {
  const std::uint64_t pairs = corpora_[slowest_].corpus->pairs();
  const std::uint64_t drawn = position.pairs_drawn.at(slowest_);
  // Half a pair undoes the rounding in draw.
  const double share =
      drawn % pairs == 0 ? 0
                         : (static_cast<double>(drawn % pairs) + 0.5) / static_cast<double>(pairs);
  position.bucket = (drawn / pairs * buckets_per_epoch_) +
                    static_cast<std::uint64_t>(share * static_cast<double>(buckets_per_epoch_));
}

std::vector<BlockSlice> CorpusMixer::draw(BucketPosition& position) const {
  const std::uint64_t epoch = position.bucket / buckets_per_epoch_;
  const std::uint64_t in_epoch = position.bucket++ % buckets_per_epoch_;
  std::vector<BlockSlice> slices;
  for (std::size_t corpus = 0; corpus < corpora_.size(); ++corpus) {
    const auto drawn_by = [&](std::uint64_t buckets) {
      const double share = static_cast<double>(buckets) / static_cast<double>(buckets_per_epoch_);
      return static_cast<std::uint64_t>(std::llround(pairs_per_epoch_[corpus] * share));
    };
    std::uint64_t count = drawn_by(in_epoch + 1) - drawn_by(in_epoch);
    if (corpus == slowest_) {
      // After renumbering too, the epoch ends exactly with the pass.
      const std::uint64_t end = (epoch + 1) * corpora_[corpus].corpus->pairs();
      const std::uint64_t left = end - std::min(end, position.pairs_drawn.at(corpus));
      count = in_epoch + 1 == buckets_per_epoch_ ? left : std::min(count, left);
    }
    append_slices(corpus, position.pairs_drawn.at(corpus), count, slices);
    position.pairs_drawn[corpus] += count;
  }
  return slices;
}

void CorpusMixer::append_slices(std::size_t corpus, std::uint64_t first, std::uint64_t count,
                                std::vector<BlockSlice>& slices) const {
  const StoredCorpus& stored = *corpora_[corpus].corpus;
  std::uint64_t to_skip = first % stored.pairs();
  for (std::uint64_t pass = first / stored.pairs(); count > 0; ++pass) {
    for (const std::size_t block : stored.shuffled_blocks(seed_, pass)) {
      const std::uint64_t pairs = stored.block_pairs(block);
      const std::uint64_t skipped = std::min(to_skip, pairs);
      const std::uint64_t taken = std::min(count, pairs - skipped);
      to_skip -= skipped;
      count -= taken;
      if (taken == 0) continue;
      slices.push_back({.corpus = corpus,
                        .block = block,
                        .begin = static_cast<std::uint32_t>(skipped),
                        .end = static_cast<std::uint32_t>(skipped + taken),
                        .pass = pass});
    }
  }
}

}  // namespace onmt
