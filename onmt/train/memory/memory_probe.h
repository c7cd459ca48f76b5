#pragma once

#include <string_view>

#include "onmt/train/memory/micro_batcher.h"

namespace onmt {

// Of all the pieces that some batches are cut into, keeps the one that needs most memory and the
// one with the longest sentence.
class MemoryProbe {
 public:
  // The cutter outlives this object.
  MemoryProbe(const MicroBatcher& micro_batcher, bool trains) : micro_batcher_(micro_batcher), trains_(trains) {}

  void consider(const EncodedPairs& batch);

  // `subject` is "training" or "validation", and `limit` describes the memory limit.
  void require_any_to_fit(std::string_view subject, std::string_view limit) const;
  void report(std::string_view subject, std::string_view limit) const;

  // One or two, each of which is cut into one piece.
  [[nodiscard]] std::vector<EncodedPairs> batches() const;

 private:
  const MicroBatcher& micro_batcher_;
  bool trains_;
  EncodedPairs largest_;
  EncodedPairs longest_;  // One pair.
  std::uint64_t largest_bytes_ = 0;
  std::uint64_t longest_in_largest_ = 0;
  std::uint64_t longest_tokens_ = 0;
  std::uint64_t shortest_too_large_ = 0;  // In tokens; 0 if all fit.
};

}  // namespace onmt
