#pragma once

#include <cstdint>
#include <vector>

#include "data/storage/stored_corpus.h"

// Mixes weighted corpora into buckets, the sets of pairs that training sorts and cuts into batches.
namespace onmt {

// Where a bucket starts. With the seed, this decides all that the bucket holds.
struct BucketPosition {
  std::uint64_t bucket = 0;                // Buckets before this one.
  std::vector<std::uint64_t> pairs_drawn;  // By corpus: the pairs drawn so far, in all passes.

  bool operator==(const BucketPosition&) const = default;
};

// Consecutive pairs of one block.
struct BlockSlice {
  std::size_t corpus = 0;
  std::size_t block = 0;
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
  std::uint64_t pass = 0;  // Which pass through the corpus this is, from 0.
};

struct WeightedCorpus {
  const StoredCorpus* corpus;  // Not empty; outlives the mixer.
  double weight;               // Its share of the pairs drawn, before filtering. 0 is never drawn.
};

// Decides which pairs go into each bucket, without reading any. An epoch is one pass through the
// corpus that takes longest to finish. It is cut into equal buckets of at most about `bucket_size`
// pairs, so a bucket never holds a pair of that corpus twice. It does not change after
// construction, so threads may share it.
class CorpusMixer {
 public:
  // At least one weight is positive.
  CorpusMixer(std::vector<WeightedCorpus> corpora, std::uint64_t bucket_size, std::uint64_t seed);

  [[nodiscard]] BucketPosition start() const;
  [[nodiscard]] std::uint64_t buckets_per_epoch() const { return buckets_per_epoch_; }

  [[nodiscard]] double pairs_per_bucket(std::size_t corpus) const {
    return pairs_per_epoch_[corpus] / static_cast<double>(buckets_per_epoch_);
  }

  [[nodiscard]] double passes_per_epoch(std::size_t corpus) const {
    return pairs_per_epoch_[corpus] / static_cast<double>(corpora_[corpus].corpus->pairs());
  }

  // Recomputes the bucket's number, for a position that was reached with other weights or another
  // bucket size.
  void renumber(BucketPosition& position) const;

  // The slices of the bucket at `position`, which is moved to the next bucket.
  std::vector<BlockSlice> draw(BucketPosition& position) const;

 private:
  void append_slices(std::size_t corpus, std::uint64_t first, std::uint64_t count,
                     std::vector<BlockSlice>& slices) const;

  std::vector<WeightedCorpus> corpora_;
  std::vector<double> pairs_per_epoch_;  // By corpus; whole numbers.
  std::size_t slowest_ = 0;              // The corpus whose pass is an epoch.
  std::uint64_t buckets_per_epoch_ = 1;
  std::uint64_t seed_;
};

}  // namespace onmt
