#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "data/base/text_pair.h"
#include "data/storage/key_counter.h"

// Choices among pairs that need the whole corpus to have been seen, in bounded memory.
namespace onmt {

// A 128-bit hash that identifies a pair's text.
using PairKey = std::array<std::uint64_t, 2>;

// Draws validation pairs by keeping the `count` distinct pairs with the lowest keys, so neither the
// order of the corpus nor duplicates affect the draw. One thread uses it.
class HeldOutPairs {
 public:
  HeldOutPairs(std::uint64_t count, std::uint64_t seed) : count_(count), seed_(seed) {}

  void offer(const TextPair& pair);

  // Call this only after all offers. Returns nothing if the pair is not held out, and otherwise
  // whether this is the first call for it.
  std::optional<bool> meet(const TextPair& pair);

 private:
  std::uint64_t count_;
  std::uint64_t seed_;
  std::map<PairKey, bool> was_met_;
};

// Keeps pairs in a scratch file for a second pass, since a pipe cannot be read twice. One thread
// uses it.
class PairSpool {
 public:
  PairSpool(const Path& folder, bool finds_duplicates);

  void add(const TextPair& pair);
  [[nodiscard]] std::uint64_t size() const { return size_; }

  // Visits the pairs in order; call it once. With finds_duplicates, the flag marks a copy of an
  // earlier pair.
  void replay(const std::function<void(const TextPair&, bool)>& visit);

 private:
  Path folder_;
  SpillFile pairs_;
  std::string unwritten_;
  std::optional<KeyCounter> keys_;
  std::uint64_t size_ = 0;
};

}  // namespace onmt
