#pragma once

#include <cstddef>
#include <limits>
#include <map>
#include <set>
#include <utility>
#include <vector>

// The pool of pages behind the allocator of CPU tensors.
namespace onmt {

// Hands out whole pages of large mapped segments and keeps them when they come back, so that a
// step's tensors cost no page faults. Batches differ in shape, so blocks are split by best fit and
// merged when freed; fixed size classes would each grow to their own peak. Not thread-safe.
//
// The limit bounds the pages in RAM, kept ones included. Free pages are given back to the system as
// needed, so whether an allocation succeeds depends on the bytes in use alone, not on history.
class BlockPool {
 public:
  explicit BlockPool(std::size_t segment_bytes) : segment_bytes_(segment_bytes) {}
  BlockPool(const BlockPool&) = delete;
  BlockPool& operator=(const BlockPool&) = delete;
  ~BlockPool();

  // The size that a block counts for: `bytes` rounded up to whole pages.
  static std::size_t rounded(std::size_t bytes);

  // Throws std::bad_alloc at the limit, or if the system refuses more memory.
  std::byte* allocate(std::size_t bytes);
  void release(std::byte* address);

  // Blocks in use stay, even if they pass the new limit.
  void set_limit(std::size_t bytes);

  [[nodiscard]] std::size_t used_bytes() const { return used_bytes_; }
  [[nodiscard]] std::size_t mapped_bytes() const { return mapped_bytes_; }
  // Asks the system how much of the segments is in RAM.
  [[nodiscard]] std::size_t resident_bytes() const;

 private:
  struct Segment {
    std::byte* start;
    std::size_t bytes;
    std::vector<bool> is_held;  // For each page, whether it may be in RAM.
  };
  struct Block {
    std::size_t bytes;
    Segment* segment;
    bool is_free;
  };
  using Blocks = std::map<std::byte*, Block>;

  void add_segment(std::size_t bytes);
  void unmap_idle_segments();
  void merge_with_next(Blocks::iterator block);
  void mark_pages(Segment& segment, const std::byte* address, std::size_t bytes, bool is_held);
  void give_back_excess();

  std::size_t segment_bytes_;
  std::size_t limit_ = std::numeric_limits<std::size_t>::max();
  std::map<std::byte*, Segment> segments_;
  Blocks blocks_;
  std::set<std::pair<std::size_t, std::byte*>> free_by_size_;
  std::size_t used_bytes_ = 0;
  std::size_t held_bytes_ = 0;
  std::size_t mapped_bytes_ = 0;
};

}  // namespace onmt
