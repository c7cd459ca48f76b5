#include "onmt/device/block_pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <new>

namespace onmt {

BlockPool::~BlockPool() {
  for (const auto& [address, bytes] : segments_) ::munmap(address, bytes);
}

void BlockPool::add_segment(std::size_t bytes) {
  void* mapped = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  ::madvise(mapped, bytes, MADV_HUGEPAGE);  // Only a hint.
#endif
  auto* address = static_cast<std::byte*>(mapped);
  segments_[address] = bytes;
  blocks_[address] = {.bytes = bytes, .segment = address, .is_free = true};
  free_by_size_.emplace(bytes, address);
  mapped_bytes_ += bytes;
}

void BlockPool::unmap_idle_segments() {
  for (auto segment = segments_.begin(); segment != segments_.end();) {
    const auto [address, bytes] = *segment;
    if (free_by_size_.erase({bytes, address}) == 0) {
      ++segment;
      continue;
    }
    ::munmap(address, bytes);
    mapped_bytes_ -= bytes;
    blocks_.erase(address);
    segment = segments_.erase(segment);
  }
}

std::byte* BlockPool::allocate(std::size_t bytes) {
  bytes = (std::max<std::size_t>(bytes, 1) + kAlignment - 1) / kAlignment * kAlignment;
  auto fit = free_by_size_.lower_bound({bytes, nullptr});
  if (fit == free_by_size_.end()) {
    // They are all too small, so keeping them would only raise the peak.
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

bool BlockPool::release(std::byte* address) {
  const auto block = blocks_.find(address);
  if (block == blocks_.end()) return false;
  block->second.is_free = true;
  used_bytes_ -= block->second.bytes;
  free_by_size_.emplace(block->second.bytes, address);
  merge_with_next(block);
  if (block != blocks_.begin()) merge_with_next(std::prev(block));
  return true;
}

}  // namespace onmt
