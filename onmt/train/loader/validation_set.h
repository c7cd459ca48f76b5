#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "data/batching.h"
#include "onmt/train/loader/bucket.h"

// Gives a validation corpus in batches.
namespace onmt {

// It reads a bucket at a time, so the size of the corpus does not matter. The TrainingRun owns it,
// and it does not change once it is made.
class ValidationSet {
 public:
  // Throws DataError if the transforms leave no pair. The corpus and vocabularies outlive this
  // object.
  ValidationSet(const Corpus& corpus, const Vocabularies& vocabularies, BatchLimit batch);

  // Ends early if `visit` returns false.
  void for_each_batch(const std::function<bool(const EncodedPairs&)>& visit) const;

  [[nodiscard]] const Corpus& corpus() const { return *corpus_; }
  [[nodiscard]] std::uint64_t tokens() const { return tokens_; }              // Of both sides.
  [[nodiscard]] std::uint64_t stored_pairs() const { return stored_pairs_; }  // Before filters.
  [[nodiscard]] std::uint64_t largest_bucket_bytes() const { return largest_bucket_bytes_; }

 private:
  const Corpus* corpus_;
  BucketReader reader_;
  std::vector<std::vector<BlockSlice>> buckets_;
  BatchLimit batch_;
  std::uint64_t stored_pairs_;
  std::uint64_t tokens_ = 0;
  std::uint64_t largest_bucket_bytes_ = 0;
};

}  // namespace onmt
