#include "onmt/train/step/micro_batcher.h"

#include <algorithm>

#include "onmt/model/factory/make_model.h"

namespace onmt {

PairRange share_of_step(std::span<const EncodedPairs> batches, network::Membership self,
                        bool prefers_whole_batches) {
  std::vector<std::size_t> first_pairs{0};
  std::vector<std::uint64_t> midpoints;  // Of each pair, on a line where its cost is its length.
  std::uint64_t total = 0;
  for (const EncodedPairs& batch : batches) {
    first_pairs.push_back(first_pairs.back() + batch.size());
    for (std::size_t pair = 0; pair < batch.size(); ++pair) {
      // The decoder and the output layer make a target token cost about two of the source.
      const std::uint64_t cost = batch[pair].source.size() + (2 * (batch[pair].target.size() + 1));
      midpoints.push_back(total + (cost / 2));
      total += cost;
    }
  }
  const auto start_of = [&](std::size_t rank) -> std::size_t {
    if (prefers_whole_batches && batches.size() % self.count == 0)
      return first_pairs[batches.size() / self.count * rank];
    return static_cast<std::size_t>(std::ranges::lower_bound(midpoints, total * rank / self.count) -
                                    midpoints.begin());
  };
  return {.begin = start_of(self.rank), .end = start_of(self.rank + 1)};
}

void MicroBatcher::set_room(std::uint64_t room) {
  room_ = room;
  lower_micro_batch_bytes(room);
}

void MicroBatcher::lower_micro_batch_bytes(std::uint64_t bytes) {
  micro_batch_bytes_ = std::min(micro_batch_bytes_, bytes);
}

MicroBatches MicroBatcher::split(std::span<const EncodedPairs> batches, bool trains,
                                 PairRange share, const std::set<std::size_t>& given_up) const {
  PassKind kind =
      recomputation_ == Recomputation::always ? PassKind::recomputing : PassKind::training;
  if (!trains) kind = PassKind::scoring;
  MicroBatches result;
  std::size_t pairs_before = 0;
  for (const EncodedPairs& batch : batches) {
    const auto in_batch = [&](std::size_t pair) {
      return std::clamp(pair, pairs_before, pairs_before + batch.size()) - pairs_before;
    };
    const std::size_t end = in_batch(share.end);
    for (std::size_t next = in_batch(share.begin); next < end;) {
      MicroBatch micro_batch{.batch = &batch,
                             .begin = next,
                             .first_pair = pairs_before + next,
                             .shape = MicroBatchShape().with(batch[next]),
                             .kind = kind};
      const bool is_given_up = given_up.contains(micro_batch.first_pair);
      for (++next; !is_given_up && next < end && micro_batch.shape.pairs < memory_.most_pairs();
           ++next) {
        const MicroBatchShape larger = micro_batch.shape.with(batch[next]);
        if (pass_bytes(memory_, larger, kind) > micro_batch_bytes_ ||
            given_up.contains(pairs_before + next))
          break;
        micro_batch.shape = larger;
      }
      micro_batch.end = next;
      if (trains && may_recompute() &&
          pass_bytes(memory_, micro_batch.shape, kind) > micro_batch_bytes_)
        micro_batch.kind = PassKind::recomputing;
      micro_batch.bytes = pass_bytes(memory_, micro_batch.shape, micro_batch.kind);
      (is_given_up || micro_batch.bytes > room_ ? result.too_large : result.fitting)
          .push_back(micro_batch);
    }
    pairs_before += batch.size();
  }
  return result;
}

}  // namespace onmt
