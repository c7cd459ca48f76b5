#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "data/base/file.h"

// Scratch space on disk, for data that memory cannot hold.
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

}  // namespace onmt
