#pragma once

#include <cstdint>
#include <limits>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "onmt/model/pass_memory.h"

namespace onmt {

// Consecutive pairs of one batch, which go through the model together.
struct MicroBatch {
  const EncodedPairs* batch = nullptr;
  std::size_t begin = 0;
  std::size_t end = 0;
  std::size_t first_pair = 0;  // Its index among the pairs of all batches.
  MicroBatchShape shape;
  PassKind kind = PassKind::training;
  std::uint64_t bytes = 0;  // As predicted.
};

// Of the pairs of all batches.
struct PairRange {
  std::size_t begin = 0;
  std::size_t end = std::numeric_limits<std::size_t>::max();
};

// It points into the batches.
struct Cut {
  std::vector<MicroBatch> pieces;
  std::vector<MicroBatch> too_large;  // One pair each.
};

// Cuts batches into pieces that fit in memory. A cut depends on the batches' lengths and on two
// numbers alone, so a run that keeps those repeats its rounding.
class MicroBatcher {
 public:
  static constexpr std::uint64_t kNoLimit = std::numeric_limits<std::uint64_t>::max();

  explicit MicroBatcher(PassMemory memory, Recomputation recomputation = Recomputation::when_needed)
      : memory_(std::move(memory)), recomputation_(recomputation) {}

  [[nodiscard]] bool may_recompute() const { return recomputation_ != Recomputation::never; }

  // A pair that needs more than `room` is too large. Lowers micro_batch_bytes() to it.
  void set_room(std::uint64_t room);
  // Pieces are filled up to this.
  [[nodiscard]] std::uint64_t micro_batch_bytes() const { return micro_batch_bytes_; }
  void lower_micro_batch_bytes(std::uint64_t bytes);

  // A training pair that passes micro_batch_bytes() alone is recomputed, if that is allowed. `given_up`
  // lists pairs that count as too large whatever is predicted.
  [[nodiscard]] Cut cut(std::span<const EncodedPairs> batches, bool trains, PairRange share = {},
                        const std::set<std::size_t>& given_up = {}) const;

 private:
  PassMemory memory_;
  Recomputation recomputation_;
  std::uint64_t room_ = kNoLimit;
  std::uint64_t micro_batch_bytes_ = kNoLimit;
};

}  // namespace onmt
