#pragma once

#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

// Seeded random numbers that are the same on every machine.
namespace onmt {

// Randomness is keyed: each use derives its own key from the run's seed and its place in the run,
// so threads, micro-batches and restarts cannot change it. The standard library's distributions and
// shuffle are avoided because their results differ between implementations.

// Keeps different uses of one seed apart. Changing a value changes every seeded run.
enum class RandomUse : std::uint8_t {
  block_order = 1,
  pair_order = 2,
  batch_order = 3,
  initial_weights = 4,
  dropout = 5,
  transforms = 6,
  sampling = 7,
  direction = 8,
};

// The SplitMix64 generator.
class Random {
 public:
  explicit Random(std::uint64_t key) : state_(key) {}

  std::uint64_t next() {
    std::uint64_t value = state_ += 0x9e3779b97f4a7c15U;
    value = (value ^ (value >> 30U)) * 0xbf58476d1ce4e5b9U;
    value = (value ^ (value >> 27U)) * 0x94d049bb133111ebU;
    return value ^ (value >> 31U);
  }

  // In [0, bound). The bias is bound / 2^64.
  std::uint64_t below(std::uint64_t bound) { return next() % bound; }

  // In [0, 1).
  double uniform() { return static_cast<double>(next() >> 11U) * 0x1p-53; }

  template <class Item>
  void shuffle(std::vector<Item>& items) {
    for (std::size_t left = items.size(); left > 1; --left) {
      std::swap(items[left - 1], items[below(left)]);
    }
  }

 private:
  std::uint64_t state_;
};

// Mixes numbers that identify a place in the run, such as a step and a row, into a key.
inline std::uint64_t derive_key(std::uint64_t key, std::initializer_list<std::uint64_t> place) {
  for (const std::uint64_t part : place) key = Random(Random(key).next() ^ part).next();
  return key;
}

inline std::uint64_t derive_key(std::uint64_t seed, RandomUse use,
                                std::initializer_list<std::uint64_t> place) {
  return derive_key(derive_key(seed, {static_cast<std::uint64_t>(use)}), place);
}

}  // namespace onmt
