#pragma once

#include <span>
#include <stop_token>
#include <vector>

#include "data/corpus_mixer.h"
#include "data/encoded_pairs.h"
#include "onmt/preprocess/drop_report.h"
#include "onmt/preprocess/shards.h"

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
               std::size_t workers);

  // The pairs come in the slices' order, whatever the number of workers. After a stop request the
  // bucket is incomplete.
  [[nodiscard]] Bucket read(std::span<const BlockSlice> slices,
                            const std::stop_token& stop = {}) const;

 private:
  [[nodiscard]] Bucket read_in_turn(std::span<const BlockSlice> slices,
                                    const std::stop_token& stop) const;

  std::vector<const Corpus*> corpora_;
  std::vector<Pipeline> pipelines_;
  const Vocabularies& vocabularies_;
  std::size_t workers_;
};

// Warns if so many tokens are unknown that the vocabulary seems to belong to other data.
void report_unknown_tokens(std::string_view subject, const Bucket& bucket);

}  // namespace onmt
