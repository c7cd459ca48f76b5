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

std::vector<EncodedPairs> MicroBatcher::join(std::vector<EncodedPairs> batches,
                                             PairRange share) const {
  if (!memory_.footprint.joins_batches) return batches;
  // Beyond this, launches are a small part of the time, and more rows would only take memory.
  constexpr std::uint64_t kMostRows = 1 << 15;
  const auto with_all = [](MicroBatchShape shape, const EncodedPairs& batch) {
    for (std::size_t pair = 0; pair < batch.size(); ++pair) shape = shape.with(batch[pair]);
    return shape;
  };
  std::vector<EncodedPairs> joined;
  MicroBatchShape last;
  for (std::size_t first_pair = 0; EncodedPairs& batch : batches) {
    const bool is_at_end = joined.empty() || first_pair == share.begin || first_pair == share.end;
    first_pair += batch.size();
    last = with_all(last, batch);
    if (!is_at_end && std::max(last.source_rows, last.target_rows) <= kMostRows &&
        (memory_.model.rnn ||
         memory_.attention(memory_.model.is_language_model() ? last.joined() : last).padded_heads ==
             0) &&
        pass_bytes(memory_, last, training_kind()) <= micro_batch_bytes_) {
      joined.back().append(std::move(batch));
    } else {
      last = with_all({}, batch);
      joined.push_back(std::move(batch));
    }
  }
  return joined;
}

MicroBatches MicroBatcher::split(std::span<const EncodedPairs> batches, bool trains,
                                 PairRange share, const std::set<std::size_t>& given_up) const {
  const PassKind kind = trains ? training_kind() : PassKind::scoring;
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
