#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "onmt/model/pass_memory.h"
#include "onmt/runtime/distributed/network.h"

// Divides a step's pairs among the ranks, and each rank's share into micro-batches that fit in
// memory. Pairs are numbered through all of the step's batches.
namespace onmt {

// Consecutive pairs of one batch, which go through the model together.
struct MicroBatch {
  const EncodedPairs* batch = nullptr;
  std::size_t begin = 0;  // This and `end` count within the batch.
  std::size_t end = 0;
  std::size_t first_pair = 0;  // The number of its first pair in the step.
  MicroBatchShape shape;
  PassKind kind = PassKind::training;
  std::uint64_t bytes = 0;  // The memory that it is predicted to need.
};

// Consecutive pairs of a step; by default all of them.
struct PairRange {
  std::size_t begin = 0;
  std::size_t end = std::numeric_limits<std::size_t>::max();
};

// The pairs of a step that one rank works on; there may be none. The ranks' shares follow each
// other and cost about the same. With `prefers_whole_batches` no batch is split if their number
// allows: on a GPU a small micro-batch takes almost as long as a full one.
PairRange share_of_step(std::span<const EncodedPairs> batches, network::Membership self,
                        bool prefers_whole_batches);

// The result of splitting some batches. It points into them.
struct MicroBatches {
  std::vector<MicroBatch> fitting;
  std::vector<MicroBatch> too_large;  // One pair each.
};

// Splits batches into micro-batches. The result depends only on the pairs' lengths, the room and
// micro_batch_bytes(), so a run that keeps those two numbers repeats its rounding. It is a plain
// value, used by the training thread.
class MicroBatcher {
 public:
  static constexpr std::uint64_t kNoLimit = std::numeric_limits<std::uint64_t>::max();

  explicit MicroBatcher(PassMemory memory, Recomputation recomputation = Recomputation::when_needed)
      : memory_(std::move(memory)), recomputation_(recomputation) {}

  [[nodiscard]] bool may_recompute() const { return recomputation_ != Recomputation::never; }

  // A pair that needs more than `room` is too large. Lowers micro_batch_bytes() to it.
  void set_room(std::uint64_t room);
  // Micro-batches are filled up to this size.
  [[nodiscard]] std::uint64_t micro_batch_bytes() const { return micro_batch_bytes_; }
  void lower_micro_batch_bytes(std::uint64_t bytes);
  // Call set_room after it.
  void double_micro_batch_bytes() {
    micro_batch_bytes_ = 2 * std::clamp<std::uint64_t>(micro_batch_bytes_, 1 << 20, kNoLimit / 2);
  }

  // Where the back end wants it, joins neighbouring batches as far as they make one micro-batch
  // that needs no padding. Pairs keep their numbers, and no batch is joined across an end of
  // `share`.
  [[nodiscard]] std::vector<EncodedPairs> join(std::vector<EncodedPairs> batches,
                                               PairRange share = {}) const;

  // A training pair that exceeds micro_batch_bytes() alone gets activation checkpointing, if that
  // is allowed. `given_up` lists pairs that count as too large whatever is predicted.
  [[nodiscard]] MicroBatches split(std::span<const EncodedPairs> batches, bool trains,
                                   PairRange share = {},
                                   const std::set<std::size_t>& given_up = {}) const;

 private:
  [[nodiscard]] PassKind training_kind() const {
    return recomputation_ == Recomputation::always ? PassKind::recomputing : PassKind::training;
  }

  PassMemory memory_;
  Recomputation recomputation_;
  std::uint64_t room_ = kNoLimit;
  std::uint64_t micro_batch_bytes_ = kNoLimit;
};

}  // namespace onmt
