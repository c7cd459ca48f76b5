#pragma once

#include <c10/core/Device.h>

#include <cstdint>
#include <string>
#include <vector>

// Thin wrappers around everything that needs CUDA's headers. They are implemented in cuda/gpu.cpp,
// or in no_gpu.cpp for a build without CUDA. A process uses one card.
namespace onmt::gpu {

struct Card {
  std::string name;
  std::string identity;  // The same in every process that sees this card.
  bool has_bf16 = false;
  int capability = 0;  // 75 is compute capability 7.5.
};

struct Cards {
  std::vector<Card> visible;
  std::string why_none;      // The reason, if no card is visible.
  bool is_fault = false;     // The machine has a driver, and yet no card can be used.
  int least_capability = 0;  // Of the cards that this build's LibTorch has code for.
};

Cards find_cards();

// What CUDA's libraries add to the host's memory of every process of this build, with or without a
// card.
std::uint64_t library_bytes();

// Makes the card the current one. Call it before the functions below.
void use(c10::DeviceIndex card);

struct Memory {
  std::uint64_t total = 0;
  std::uint64_t free = 0;
  // What LibTorch's caching allocator holds: in live tensors, in all, and in all at its peak.
  std::uint64_t live = 0;
  std::uint64_t pooled = 0;
  std::uint64_t peak_pooled = 0;
  // What was in use when `use` returned: the bare context, and all of other processes.
  std::uint64_t used_at_start = 0;
};

Memory memory();

// Beyond this, the allocator gives back what it has cached and then throws c10::OutOfMemoryError.
void limit_pool(std::uint64_t bytes);

// Gives the allocator's free memory back to the driver, if a card is in use.
void release_cache();

}  // namespace onmt::gpu
