#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <string>
#include <vector>

// All that needs CUDA's headers, and no decisions: cuda/gpu.cpp, or no_gpu.cpp in a build without
// them. A process uses one card.
namespace onmt::gpu {

struct Card {
  std::string name;
  std::string identity;  // The same in every process that sees this card.
  bool has_bf16 = false;
};

struct Cards {
  std::vector<Card> visible;
  std::string why_none;  // If there are none.
};

Cards find_cards();

// Makes the card current. The functions below need that.
void use(c10::DeviceIndex card);

struct Memory {
  std::uint64_t total = 0;
  std::uint64_t free = 0;
  // LibTorch's caching allocator: in live tensors, taken from the card, and the most ever taken.
  std::uint64_t live = 0;
  std::uint64_t pooled = 0;
  std::uint64_t peak_pooled = 0;
};

Memory memory();

// Beyond this, the allocator gives back what it has cached and then throws c10::OutOfMemoryError.
void limit_pool(std::uint64_t bytes);

// Through pinned memory on a side stream, so that the copy overlaps the work that is queued.
at::Tensor copy_ahead(const at::Tensor& values);

}  // namespace onmt::gpu
