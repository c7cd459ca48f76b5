#include "onmt/train/loader/validation_set.h"

#include <fmt/format.h>

#include <algorithm>

#include "data/base/errors.h"

namespace onmt {

ValidationSet::ValidationSet(const Corpus& corpus, const Vocabularies& vocabularies,
                             BatchLimit batch)
    : corpus_(&corpus),
      reader_({&corpus}, vocabularies, /*workers=*/1, /*seed=*/0),
      batch_(batch),
      stored_pairs_(corpus.stored.pairs()) {
  constexpr std::size_t kBlocksPerBucket = 16;
  for (std::size_t block = 0; block < corpus.stored.blocks(); ++block) {
    if (block % kBlocksPerBucket == 0) buckets_.emplace_back();
    buckets_.back().push_back({.block = block, .end = corpus.stored.block_pairs(block)});
  }
  const std::string& name = corpus.options.name;
  const std::string title = name == kValidCorpus ? "Validation data" : "Validation data " + name;
  std::uint64_t kept = 0;
  DropCounts dropped;
  for (const auto& slices : buckets_) {
    const Bucket bucket = reader_.read(slices);
    if (kept == 0) report_unknown_tokens(title, bucket);
    kept += bucket.pairs.size();
    tokens_ += bucket.pairs.source_tokens() + bucket.pairs.predicted_tokens();
    largest_bucket_bytes_ = std::max(largest_bucket_bytes_, bucket.pairs.bytes());
    add_to(dropped, bucket.dropped);
  }
  if (kept == 0) {
    throw DataError(fmt::format("the transforms leave no validation pair in corpus {}{}", name,
                                describe_drops(dropped)));
  }
  report_kept(title, kept, dropped);
}

void ValidationSet::for_each_batch(const std::function<bool(const EncodedPairs&)>& visit) const {
  for (const auto& slices : buckets_) {
    const Bucket bucket = reader_.read(slices);
    for (const auto& members : plan_batches(bucket.pairs, batch_, std::nullopt)) {
      if (!visit(gather_batch(bucket.pairs, members))) return;
    }
  }
}

}  // namespace onmt
