#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "data/base/file.h"

// Scratch space on disk, and a counter that uses it to count tokens or pairs exactly when there are
// more distinct ones than memory can hold.
namespace onmt {

// Stores chunks of bytes in numbered parts. The file is created when it is first needed and has no
// name, so nothing outlives the process.
class SpillFile {
 public:
  explicit SpillFile(Path folder) : folder_(std::move(folder)) {}

  // Safe from several threads.
  void append(std::size_t part, std::string_view chunk);

  // One more than the highest part that has a chunk.
  [[nodiscard]] std::size_t parts() const { return chunks_.size(); }

  // Visits a part's chunks in the order they were appended. No thread may append meanwhile.
  void for_each_chunk(std::size_t part, const std::function<void(std::string_view)>& visit) const;

 private:
  struct Chunk {
    std::uint64_t offset;
    std::size_t bytes;
  };

  Path folder_;
  std::mutex mutex_;
  std::optional<File> file_;
  std::uint64_t size_ = 0;
  std::vector<std::vector<Chunk>> chunks_;
};

struct KeyCount {
  std::uint64_t count = 0;
  std::uint64_t first = 0;  // The earliest position at which the key occurred.

  bool operator==(const KeyCount&) const = default;
};

// When a table in memory is full, it is spilled to disk, divided into parts by the keys' hashes.
// Each part is later counted by itself. Every worker thread has its own table.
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
