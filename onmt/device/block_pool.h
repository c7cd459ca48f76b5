#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <utility>

namespace onmt {

// Hands out blocks of large mapped segments and keeps the pages when blocks come back, so that a
// step's tensors cost no page faults. Batches differ in shape, so blocks are split by best fit and
// merged when freed; fixed size classes would each grow to their own peak. Not thread-safe.
class BlockPool {
 public:
  static constexpr std::size_t kAlignment = 64;

  explicit BlockPool(std::size_t segment_bytes) : segment_bytes_(segment_bytes) {}
  BlockPool(const BlockPool&) = delete;
  BlockPool& operator=(const BlockPool&) = delete;
  ~BlockPool();

  // Throws std::bad_alloc if the system refuses more memory.
  std::byte* allocate(std::size_t bytes);
  // Returns false, and does nothing, if the address is not one of this pool's blocks.
  bool release(std::byte* address);

  [[nodiscard]] std::size_t used_bytes() const { return used_bytes_; }
  [[nodiscard]] std::size_t mapped_bytes() const { return mapped_bytes_; }

 private:
  struct Block {
    std::size_t bytes;
    std::byte* segment;
    bool is_free;
  };
  using Blocks = std::map<std::byte*, Block>;

  void add_segment(std::size_t bytes);
  void unmap_idle_segments();
  void merge_with_next(Blocks::iterator block);

  std::size_t segment_bytes_;
  std::map<std::byte*, std::size_t> segments_;
  Blocks blocks_;
  std::set<std::pair<std::size_t, std::byte*>> free_by_size_;
  std::size_t used_bytes_ = 0;
  std::size_t mapped_bytes_ = 0;
};

}  // namespace onmt
