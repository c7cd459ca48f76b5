#include "onmt/train/validator.h"

#include <fmt/format.h>

#include "data/errors.h"
#include "onmt/train/stop_signal.h"

namespace onmt {

Validator::Validator(const Corpus& corpus, const Vocabularies& vocabularies, BatchLimit batch)
    : reader_({&corpus}, vocabularies, /*workers=*/1),
      specials_(vocabularies.target.specials()),
      batch_(batch) {
  constexpr std::size_t kBlocksPerBucket = 64;
  for (std::size_t block = 0; block < corpus.stored.blocks(); ++block) {
    if (block % kBlocksPerBucket == 0) buckets_.emplace_back();
    buckets_.back().push_back({.block = block, .end = corpus.stored.block_pairs(block)});
  }
  std::uint64_t kept = 0;
  DropCounts dropped;
  for (const auto& slices : buckets_) {
    const Bucket bucket = reader_.read(slices);
    if (kept == 0) report_unknown_tokens("Validation data", bucket);
    kept += bucket.pairs.size();
    for (const auto& [reason, pairs] : bucket.dropped) dropped[reason] += pairs;
  }
  if (kept == 0) {
    throw DataError(
        fmt::format("the transforms leave no validation pair{}", describe_drops(dropped)));
  }
  report_kept("Validation data", kept, dropped);
}

std::optional<PassTotals> Validator::validate(const Transformer& model) const {
  PassTotals totals;
  for (const auto& slices : buckets_) {
    const Bucket bucket = reader_.read(slices);
    for (const auto& members : plan_batches(bucket.pairs, batch_, std::nullopt)) {
      if (stop_signal() != 0) return std::nullopt;
      const EncodedPairs piece = gather_batch(bucket.pairs, members);
      totals.add_piece(piece, run_piece(model, piece, specials_, std::nullopt));
    }
  }
  return totals;
}

}  // namespace onmt
