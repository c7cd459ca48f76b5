#pragma once

#include <cstdint>

namespace onmt {

// Makes LibTorch take CPU tensors from a BlockPool. Call it before the first tensor is made.
void install_cpu_allocator();

// The bytes of the CPU tensors that are alive, small ones aside.
std::uint64_t pooled_tensor_bytes();

// The most that this process has held in RAM, as the system counts it.
std::uint64_t peak_resident_bytes();

}  // namespace onmt
