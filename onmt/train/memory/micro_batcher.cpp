#include "onmt/train/memory/micro_batcher.h"

#include <algorithm>

namespace onmt {

void MicroBatcher::set_room(std::uint64_t room) {
  room_ = room;
  lower_micro_batch_bytes(room);
}

void MicroBatcher::lower_micro_batch_bytes(std::uint64_t bytes) {
  micro_batch_bytes_ = std::min(micro_batch_bytes_, bytes);
}

Cut MicroBatcher::cut(std::span<const EncodedPairs> batches, bool trains, PairRange share,
                const std::set<std::size_t>& given_up) const {
  PassKind kind =
      recomputation_ == Recomputation::always ? PassKind::recomputing : PassKind::training;
  if (!trains) kind = PassKind::scoring;
  Cut cut;
  std::size_t pairs_before = 0;
  for (const EncodedPairs& batch : batches) {
    const auto in_batch = [&](std::size_t pair) {
      return std::clamp(pair, pairs_before, pairs_before + batch.size()) - pairs_before;
    };
    const std::size_t end = in_batch(share.end);
    for (std::size_t next = in_batch(share.begin); next < end;) {
      MicroBatch piece{.batch = &batch,
                  .begin = next,
                  .first_pair = pairs_before + next,
                  .shape = MicroBatchShape().with(batch[next]),
                  .kind = kind};
      const bool is_given_up = given_up.contains(piece.first_pair);
      for (++next; !is_given_up && next < end && piece.shape.pairs < memory_.most_pairs(); ++next) {
        const MicroBatchShape larger = piece.shape.with(batch[next]);
        if (memory_.bytes(larger, kind) > micro_batch_bytes_ || given_up.contains(pairs_before + next))
          break;
        piece.shape = larger;
      }
      piece.end = next;
      if (trains && may_recompute() && memory_.bytes(piece.shape, kind) > micro_batch_bytes_)
        piece.kind = PassKind::recomputing;
      piece.bytes = memory_.bytes(piece.shape, piece.kind);
      (is_given_up || piece.bytes > room_ ? cut.too_large : cut.pieces).push_back(piece);
    }
    pairs_before += batch.size();
  }
  return cut;
}

}  // namespace onmt
