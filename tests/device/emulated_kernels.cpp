// The kernels, compiled for the host with the emulation in the place of CUDA's intrinsics.

#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <source_location>
#include <unordered_set>

#include "tests/device/emulation.h"

#define ONMT_DEVICE inline
#define ONMT_UNROLL

namespace onmt::ops::cuda {
namespace {

namespace emulation = test::emulation;

// A card moves memory in sectors of this size.
constexpr std::uintptr_t kSectorBytes = 32;

int running_block = 0;
// While traffic is counted: twice each sector's number, plus one if it is written.
std::unordered_set<std::uintptr_t>* touched = nullptr;

void note_access(const void* address, bool writes) {
  if (touched == nullptr) return;
  touched->insert((reinterpret_cast<std::uintptr_t>(address) / kSectorBytes * 2) +
                  (writes ? 1 : 0));
}

int thread_index() {
  return emulation::running_thread;
}

int block_index() {
  return running_block;
}

void barrier(std::source_location place = std::source_location::current()) {
  emulation::wait_at_barrier(true, place.file_name(), static_cast<int>(place.line()));
}

void warp_barrier(std::source_location place = std::source_location::current()) {
  emulation::wait_at_barrier(false, place.file_name(), static_cast<int>(place.line()));
}

std::uint32_t shuffle_xor(std::uint32_t word, int lanes) {
  return emulation::exchange_with_lane(word, lanes);
}

// The sanitizers check the bounds and the alignment of these accesses.
template <class Value>
Value read(const void* address) {
  note_access(address, false);
  return *static_cast<const Value*>(address);
}

template <class Value>
void write(void* address, const Value& value) {
  note_access(address, true);
  *static_cast<Value*>(address) = value;
}

template <class Value>
void atomic_add(Value* address, Value value) {
  write(address, read<Value>(address) + value);
}

float widen(std::uint16_t bits, Type type) {
  return type == Type::bf16 ? static_cast<float>(c10::BFloat16(bits, c10::BFloat16::from_bits()))
                            : static_cast<float>(c10::Half(bits, c10::Half::from_bits()));
}

std::uint16_t narrow(float value, Type type) {
  return type == Type::bf16 ? c10::BFloat16(value).x : c10::Half(value).x;
}

float quick_exp(float x) {
  return std::exp(x);
}

std::uint32_t transposed(std::uint32_t word) {
  const int lane = thread_index() % kWarp;
  std::uint32_t result = 0;
  for (int which = 0; which < 2; ++which) {
    const int row = (2 * (lane % 4)) + which;
    const std::uint32_t theirs = shuffle_xor(word, lane ^ ((4 * row) + (lane / 8)));
    result |= ((theirs >> (lane / 4 % 2 * 16)) & 0xffffU) << (16 * which);
  }
  return result;
}

// NOLINTBEGIN(modernize-avoid-c-arrays): it has the signature of the card's.
void multiply_add(float (&sums)[4], const std::uint32_t (&left)[4], const std::uint32_t (&right)[2],
                  Type type) {
  // NOLINTEND(modernize-avoid-c-arrays)
  // One warp runs at a time, and a shuffle makes its lanes wait for each other.
  static std::array<std::array<float, 16>, 16> lefts;
  static std::array<std::array<float, 16>, 8> rights;
  const auto lane = static_cast<std::size_t>(thread_index() % kWarp);
  const std::size_t row = lane / 4;
  const std::size_t column = 2 * (lane % 4);
  for (std::size_t which = 0; which < 2; ++which) {
    const auto element = [&](std::uint32_t word) {
      return widen(static_cast<std::uint16_t>(word >> (16 * which)), type);
    };
    for (std::size_t half = 0; half < 2; ++half) {
      const std::size_t depth = (8 * half) + column + which;
      lefts[row][depth] = element(left[2 * half]);
      lefts[row + 8][depth] = element(left[(2 * half) + 1]);
      rights[row][depth] = element(right[half]);
    }
  }
  shuffle_xor(0, 0);
  for (std::size_t at = 0; at < 4; ++at) {
    for (std::size_t depth = 0; depth < 16; ++depth)
      sums[at] += lefts[row + (at / 2 * 8)][depth] * rights[column + (at % 2)][depth];
  }
  shuffle_xor(0, 0);
}

}  // namespace
}  // namespace onmt::ops::cuda

#include "onmt/ops/cuda/kernels/all.cuh"

namespace onmt::test::emulation {
namespace {

namespace cuda = ops::cuda;

template <class Arguments>
void run_one_block(const Arguments& arguments, std::int64_t block) {
  // Shared memory is not a number until it is written.
  cuda::Shared<Arguments> shared;
  std::memset(static_cast<void*>(&shared), 0xff, sizeof(shared));
  cuda::running_block = static_cast<int>(block);
  run_block(cuda::running_block, Arguments::kThreads, [&] { cuda::run(arguments, shared); });
}

}  // namespace

void run_kernel(const cuda::Kernel& kernel) {
  std::visit(
      []<class Arguments>(const Arguments& arguments) {
        kernels_seen().insert(Arguments::kName);
        const std::int64_t shift = planted_faults().shifted_kernel == Arguments::kName ? 1 : 0;
        for (std::int64_t block = shift; block < arguments.blocks(); ++block)
          run_one_block(arguments, block);
      },
      kernel);
}

std::uint64_t traffic_of(const cuda::Kernel& kernel) {
  return std::visit(
      [](const auto& arguments) {
        const std::int64_t samples = std::min<std::int64_t>(arguments.blocks(), 8);
        std::uint64_t sectors = 0;
        for (std::int64_t sample = 0; sample < samples; ++sample) {
          std::unordered_set<std::uintptr_t> own;
          cuda::touched = &own;
          run_one_block(arguments, arguments.blocks() * ((2 * sample) + 1) / (2 * samples));
          cuda::touched = nullptr;
          sectors += own.size();
        }
        return sectors * cuda::kSectorBytes * static_cast<std::uint64_t>(arguments.blocks()) /
               static_cast<std::uint64_t>(samples);
      },
      kernel);
}

}  // namespace onmt::test::emulation
