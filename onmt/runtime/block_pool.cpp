#include "onmt/runtime/block_pool.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <new>
#include <ranges>

namespace onmt {
namespace {

std::size_t page_bytes() {
  static const auto bytes = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  return bytes;
}

}  // namespace

BlockPool::~BlockPool() {
  for (const auto& [start, segment] : segments_) ::munmap(start, segment.bytes);
}

std::size_t BlockPool::rounded(std::size_t bytes) {
  return (std::max<std::size_t>(bytes, 1) + page_bytes() - 1) / page_bytes() * page_bytes();
}

void BlockPool::mark_pages(Segment& segment, const std::byte* address, std::size_t bytes,
                           bool is_held) {
  const auto page = static_cast<std::ptrdiff_t>(page_bytes());
  const auto first = segment.is_held.begin() + ((address - segment.start) / page);
  const auto last = first + (static_cast<std::ptrdiff_t>(bytes) / page);
  const auto changed = static_cast<std::size_t>(std::count(first, last, !is_held) * page);
  held_bytes_ = is_held ? held_bytes_ + changed : held_bytes_ - changed;
  std::fill(first, last, is_held);
}

void BlockPool::add_segment(std::size_t bytes) {
  void* mapped = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  auto* start = static_cast<std::byte*>(mapped);
  Segment& segment = segments_[start] = {
      .start = start, .bytes = bytes, .is_held = std::vector<bool>(bytes / page_bytes())};
  // Huge pages are faster, but bring untouched pages into RAM, so their segment counts in full.
  const bool takes_huge_pages = held_bytes_ + bytes <= limit_;
  ::madvise(start, bytes, takes_huge_pages ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  mark_pages(segment, start, bytes, takes_huge_pages);
  blocks_[start] = {.bytes = bytes, .segment = &segment, .is_free = true};
  free_by_size_.emplace(bytes, start);
  mapped_bytes_ += bytes;
}

void BlockPool::unmap_idle_segments() {
  for (auto entry = segments_.begin(); entry != segments_.end();) {
    auto& [start, segment] = *entry;
    if (free_by_size_.erase({segment.bytes, start}) == 0) {
      ++entry;
      continue;
    }
    mark_pages(segment, start, segment.bytes, /*is_held=*/false);
    ::munmap(start, segment.bytes);
    mapped_bytes_ -= segment.bytes;
    blocks_.erase(start);
    entry = segments_.erase(entry);
  }
}

void BlockPool::give_back_excess() {
  // Best fit takes small blocks before large ones, and uses a block from its start. So the ends of
  // the largest free blocks are the pages least likely to be needed again.
  for (const auto& [bytes, address] : free_by_size_ | std::views::reverse) {
    Segment& segment = *blocks_.at(address).segment;
    std::size_t kept = bytes;
    while (held_bytes_ > limit_ && kept > 0) {
      const std::size_t part = std::min(kept, rounded(held_bytes_ - limit_));
      kept -= part;
      mark_pages(segment, address + kept, part, /*is_held=*/false);
    }
    if (kept == bytes) return;
    ::madvise(segment.start, segment.bytes, MADV_NOHUGEPAGE);
    ::madvise(address + kept, bytes - kept, MADV_DONTNEED);
  }
}

void BlockPool::set_limit(std::size_t bytes) {
  limit_ = bytes;
  give_back_excess();
}

std::byte* BlockPool::allocate(std::size_t bytes) {
  bytes = rounded(bytes);
  if (used_bytes_ + bytes > limit_) throw std::bad_alloc();
  auto fit = free_by_size_.lower_bound({bytes, nullptr});
  if (fit == free_by_size_.end()) {
    // The idle segments are all too small for this block, so keeping them would only raise the
    // peak.
    unmap_idle_segments();
    add_segment(std::max(bytes, segment_bytes_));
    fit = free_by_size_.lower_bound({bytes, nullptr});
  }
  const auto [available, address] = *fit;
  free_by_size_.erase(fit);
  Block& block = blocks_.at(address);
  block.bytes = bytes;
  block.is_free = false;
  if (available > bytes) {
    blocks_[address + bytes] = {
        .bytes = available - bytes, .segment = block.segment, .is_free = true};
    free_by_size_.emplace(available - bytes, address + bytes);
  }
  used_bytes_ += bytes;
  mark_pages(*block.segment, address, bytes, /*is_held=*/true);
  give_back_excess();
  return address;
}

void BlockPool::merge_with_next(Blocks::iterator block) {
  const auto next = std::next(block);
  if (next == blocks_.end() || !block->second.is_free || !next->second.is_free ||
      next->second.segment != block->second.segment) {
    return;
  }
  free_by_size_.erase({block->second.bytes, block->first});
  free_by_size_.erase({next->second.bytes, next->first});
  block->second.bytes += next->second.bytes;
  free_by_size_.emplace(block->second.bytes, block->first);
  blocks_.erase(next);
}

void BlockPool::release(std::byte* address) {
  const auto block = blocks_.find(address);
  block->second.is_free = true;
  used_bytes_ -= block->second.bytes;
  free_by_size_.emplace(block->second.bytes, address);
  merge_with_next(block);
  if (block != blocks_.begin()) merge_with_next(std::prev(block));
}

std::size_t BlockPool::resident_bytes() const {
  std::size_t pages = 0;
  std::vector<unsigned char> states;
  for (const auto& [start, segment] : segments_) {
    states.assign(segment.is_held.size(), 0);
    ::mincore(start, segment.bytes, states.data());
    for (const unsigned char state : states) pages += state & 1U;
  }
  return pages * page_bytes();
}

}  // namespace onmt
