#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>

#include "onmt/ops/cuda/kernels/kernels.h"

// Runs the CUDA kernels' own source on the host. Each thread of a block is a fibre, and a thread
// runs until it must wait for others, as far ahead of them as a card would ever let it. A missing
// barrier therefore changes the result. It is for one host thread.
namespace onmt::test::emulation {

// Runs all blocks of the kernel. Throws std::logic_error if its threads wait for each other in a
// way that would hang a card.
void run_kernel(const ops::cuda::Kernel& kernel);

// The bytes of device memory that the kernel reads and writes, from a sample of its blocks. Only
// those blocks run. What one block touches twice counts once, as it would stay in the cache.
std::uint64_t traffic_of(const ops::cuda::Kernel& kernel);

// Faults for the tests to plant. A barrier's name is its file and line.
struct Faults {
  std::string skipped_barrier;
  std::string_view shifted_kernel;  // Its blocks are numbered from 1, so none does the work of 0.
};
Faults& planted_faults();
// All that have been reached so far.
std::set<std::string>& barriers_seen();
std::set<std::string_view>& kernels_seen();

// For emulated_kernels.cpp.

// Runs `body` as each thread. In odd blocks the last thread goes first, and in even ones the first.
void run_block(int block, int threads, const std::function<void()>& body);

// These are for the running thread.
extern int running_thread;
void wait_at_barrier(bool is_for_block, const char* file, int line);
std::uint32_t exchange_with_lane(std::uint32_t word, int lanes);

}  // namespace onmt::test::emulation
