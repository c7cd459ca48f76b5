#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <stop_token>
#include <vector>

#include "data/storage/corpus_mixer.h"
#include "data/encoded_pairs.h"
#include "onmt/preprocess/corpus.h"
#include "onmt/preprocess/drop_report.h"

namespace onmt {

// Pairs that are transformed, turned into ids and sorted into batches together.
struct Bucket {
  EncodedPairs pairs;
  DropCounts dropped;
  std::uint64_t unknown_tokens = 0;
};

// Reads stored pairs into buckets. Threads may share it.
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

  // Returns the pair of the block at which the text must take over; the slice's end if it need not.
  [[nodiscard]] std::uint32_t read_stored_ids(const BlockSlice& slice, const IdsVisitor& add) const;

  std::vector<const Corpus*> corpora_;
  const Vocabularies& vocabularies_;
  std::size_t workers_;
  std::uint64_t seed_;  // Of the random transforms.
  std::unique_ptr<std::once_flag> warned_of_ids_ = std::make_unique<std::once_flag>();
};

// Warns if so many tokens are unknown that the vocabulary seems to belong to other data.
void report_unknown_tokens(std::string_view subject, const Bucket& bucket);

}  // namespace onmt
