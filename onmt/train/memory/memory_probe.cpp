#include "onmt/train/memory/memory_probe.h"

#include "data/base/errors.h"
#include "onmt/log/log.h"
#include "onmt/log/units.h"

namespace onmt {

void MemoryProbe::consider(const EncodedPairs& batch) {
  const Cut cut = micro_batcher_.cut({&batch, 1}, trains_);
  for (const MicroBatch& piece : cut.too_large) {
    if (shortest_too_large_ == 0 || piece.shape.longest() < shortest_too_large_)
      shortest_too_large_ = piece.shape.longest();
  }
  for (const MicroBatch& piece : cut.pieces) {
    const bool is_largest = piece.bytes > largest_bytes_;
    if (is_largest) {
      largest_ = {};
      largest_bytes_ = piece.bytes;
      longest_in_largest_ = piece.shape.longest();
    }
    for (std::size_t pair = piece.begin; pair < piece.end; ++pair) {
      if (is_largest) largest_.add(batch[pair]);
      const std::uint64_t tokens = MicroBatchShape().with(batch[pair]).longest();
      if (tokens <= longest_tokens_) continue;
      longest_ = {};
      longest_.add(batch[pair]);
      longest_tokens_ = tokens;
    }
  }
}

void MemoryProbe::require_any_to_fit(std::string_view subject, std::string_view limit) const {
  if (largest_bytes_ > 0) return;
  throw UsageError(
      fmt::format("no {} pair fits in {}: the shortest has {} tokens. Give the run more memory, or "
                  "split the text into sentences",
                  subject, limit, shortest_too_large_));
}

void MemoryProbe::report(std::string_view subject, std::string_view limit) const {
  log::info("Rehearsed {}: pieces of up to {}, and sentences of up to {} tokens", subject,
            format_bytes(largest_bytes_), longest_tokens_);
  if (shortest_too_large_ == 0) return;
  log::warning(
      "Some {} pairs, from {} tokens on, do not fit in {} and will be skipped; give the run more "
      "memory, or use filtertoolong",
      subject, shortest_too_large_, limit);
}

std::vector<EncodedPairs> MemoryProbe::batches() const {
  if (longest_in_largest_ == longest_tokens_) return {largest_};
  return {largest_, longest_};
}

}  // namespace onmt
