#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "data/storage/key_counter.h"
#include "data/base/text_pair.h"

// Choices among pairs that need the whole corpus to have been seen, in bounded memory.
namespace onmt {

// Stands for a pair's text.
using PairKey = std::array<std::uint64_t, 2>;
PairKey key_of(const TextPair& pair, std::uint64_t seed);

// The distinct pairs with the lowest keys: a draw that neither order nor copies affect.
class HeldOutPairs {
 public:
  HeldOutPairs(std::uint64_t count, std::uint64_t seed) : count_(count), seed_(seed) {}

  void offer(const TextPair& pair);

  // After all offers. Nothing if the pair is not held out, else whether it is met for the first
  // time.
  std::optional<bool> meet(const TextPair& pair);

 private:
  std::uint64_t count_;
  std::uint64_t seed_;
  std::map<PairKey, bool> was_met_;
};

// Keeps pairs in a scratch file, since a pipe cannot be read twice.
class PairSpool {
 public:
  PairSpool(const Path& folder, bool finds_duplicates);

  void add(const TextPair& pair);
  [[nodiscard]] std::uint64_t size() const { return size_; }

  // Once, in order. The flag marks a copy of an earlier pair, if those are looked for.
  void replay(const std::function<void(const TextPair&, bool)>& visit);

 private:
  Path folder_;
  SpillFile pairs_;
  std::string unwritten_;
  std::optional<KeyCounter> keys_;
  std::uint64_t size_ = 0;
};

}  // namespace onmt
