#pragma once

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

}  // namespace onmt
