#pragma once

#include <cstdint>

// The allocator of CPU tensors. On Linux a process that outgrows memory is killed, not told, so
// this one counts bytes and throws std::bad_alloc at a limit.
namespace onmt {

// Makes LibTorch take CPU tensors from a BlockPool. Call it before the first tensor is made.
void install_cpu_allocator();

// Bounds the tensors and the pages that are kept for later ones. There is no limit at first.
void limit_tensor_bytes(std::uint64_t bytes);

// Of the tensors that are alive, in whole pages.
std::uint64_t live_tensor_bytes();
// The most that were alive at once since the last call.
std::uint64_t take_peak_tensor_bytes();
// The allocator's part of the process's resident memory.
std::uint64_t resident_tensor_bytes();

}  // namespace onmt
