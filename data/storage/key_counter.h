#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "data/storage/spill_file.h"

namespace onmt {

struct KeyCount {
  std::uint64_t count = 0;
  std::uint64_t first = 0;  // The lowest place that the key was added at.

  bool operator==(const KeyCount&) const = default;
};

// Counts any number of distinct keys exactly, in bounded memory. A full table is spilled to disk,
// divided by the keys' hashes, and each part is later counted by itself.
class KeyCounter {
 public:
  // About 25 MB.
  static constexpr std::size_t kDefaultKeysInMemory = 450000;

  // Scratch files go to `folder`. The workers share the keys in memory equally.
  explicit KeyCounter(Path folder, std::size_t workers = 1,
                      std::size_t keys_in_memory = kDefaultKeysInMemory);
  KeyCounter(const KeyCounter&) = delete;
  KeyCounter& operator=(const KeyCounter&) = delete;
  ~KeyCounter();

  // Different workers may call this at once.
  void add(std::size_t worker, std::string_view key, KeyCount occurrences);

  // Visits each key once with its total, in no fixed order. Nothing may be added afterwards.
  void drain(const std::function<void(std::string_view, KeyCount)>& visit);

 private:
  struct Table;

  void spill(Table& table);

  Path folder_;
  std::size_t keys_in_memory_;
  std::size_t keys_per_table_;
  std::vector<Table> tables_;
  SpillFile spilled_;
  std::uint64_t depth_ = 0;  // How many times these keys have been divided before.
};

}  // namespace onmt
