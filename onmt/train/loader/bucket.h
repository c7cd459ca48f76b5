#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <stop_token>
#include <vector>

#include "data/batching.h"
#include "data/storage/corpus_mixer.h"
#include "onmt/preprocess/corpus.h"
#include "onmt/preprocess/drop_report.h"

// Reads stored pairs, transforms them and turns them into ids, many blocks at a time.
namespace onmt {

// Pairs that are transformed, turned into ids and sorted into batches together.
struct Bucket {
  EncodedPairs pairs;
  DropCounts dropped;
  std::uint64_t unknown_tokens = 0;
};

// A Loader or a ValidationSet owns it. Several threads may call it at once.
class BucketReader {
 public:
  // A slice's `corpus` is an index into `corpora`. They and the vocabularies outlive this object.
  BucketReader(std::vector<const Corpus*> corpora, const Vocabularies& vocabularies,
               std::size_t workers, std::uint64_t seed);

  // The pairs come in the slices' order, whatever the number of workers. After a stop request the
  // bucket is incomplete.
  [[nodiscard]] Bucket read(std::span<const BlockSlice> slices,
                            const std::stop_token& stop = {}) const;

 private:
  [[nodiscard]] Bucket read_in_turn(std::span<const BlockSlice> slices,
                                    const std::stop_token& stop) const;

  // Reads as much of the slice as pretokenize has stored as ids. Returns the index in the block of
  // the first pair that must be read as text instead, or the slice's end.
  [[nodiscard]] std::uint32_t read_stored_ids(const BlockSlice& slice, const IdsVisitor& add) const;

  std::vector<const Corpus*> corpora_;
  const Vocabularies& vocabularies_;
  std::size_t workers_;
  std::uint64_t seed_;  // Of the random transforms.
  std::unique_ptr<std::once_flag> warned_of_ids_ = std::make_unique<std::once_flag>();
};

// Warns if so many tokens are unknown that the vocabulary seems to belong to other data.
void report_unknown_tokens(std::string_view subject, const Bucket& bucket);

// A validation corpus in batches. It reads a bucket at a time, so the size of the corpus does not
// matter. The TrainingRun owns it, and it does not change once it is made.
class ValidationSet {
 public:
  // Throws DataError if the transforms leave no pair. The corpus and vocabularies outlive this
  // object.
  ValidationSet(const Corpus& corpus, const Vocabularies& vocabularies, BatchLimit batch);

  // Ends early if `visit` returns false.
  void for_each_batch(const std::function<bool(const EncodedPairs&)>& visit) const;

  [[nodiscard]] const Corpus& corpus() const { return *corpus_; }
  [[nodiscard]] std::uint64_t tokens() const { return tokens_; }  // Of both sides.

  [[nodiscard]] std::uint64_t largest_bucket_bytes() const { return largest_bucket_bytes_; }
  // The longest source and the longest target, with its end token.
  [[nodiscard]] const BothSides<std::uint64_t>& longest() const { return longest_; }

 private:
  const Corpus* corpus_;
  BucketReader reader_;
  std::vector<std::vector<BlockSlice>> buckets_;
  BatchLimit batch_;

  BothSides<std::uint64_t> longest_;
  std::uint64_t tokens_ = 0;
  std::uint64_t largest_bucket_bytes_ = 0;
};

}  // namespace onmt
