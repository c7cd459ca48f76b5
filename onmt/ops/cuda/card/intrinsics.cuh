#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>

#include "onmt/ops/cuda/kernels/matrix.h"

// All that the kernels use of CUDA itself; see kernels/all.cuh.

#define ONMT_DEVICE __device__ __forceinline__
#define ONMT_UNROLL _Pragma("unroll")

namespace onmt::ops::cuda {

ONMT_DEVICE int thread_index() {
  return static_cast<int>(threadIdx.x);
}

ONMT_DEVICE int block_index() {
  return static_cast<int>(blockIdx.x);
}

ONMT_DEVICE void barrier() {
  __syncthreads();
}

ONMT_DEVICE void warp_barrier() {
  __syncwarp();
}

ONMT_DEVICE std::uint32_t shuffle_xor(std::uint32_t word, int lanes) {
  return __shfl_xor_sync(0xffffffffU, word, lanes);
}

template <class Value>
ONMT_DEVICE Value read(const void* address) {
  return *static_cast<const Value*>(address);
}

template <class Value>
ONMT_DEVICE void write(void* address, const Value& value) {
  *static_cast<Value*>(address) = value;
}

template <class Value>
ONMT_DEVICE void atomic_add(Value* address, Value value) {
  atomicAdd(address, value);
}

ONMT_DEVICE float widen(std::uint16_t bits, Type type) {
  return type == Type::bf16 ? __bfloat162float(__ushort_as_bfloat16(bits))
                            : __half2float(__ushort_as_half(bits));
}

ONMT_DEVICE std::uint16_t narrow(float value, Type type) {
  return type == Type::bf16 ? __bfloat16_as_ushort(__float2bfloat16_rn(value))
                            : __half_as_ushort(__float2half_rn(value));
}

ONMT_DEVICE float quick_exp(float x) {
  return __expf(x);
}

ONMT_DEVICE std::uint32_t transposed(std::uint32_t word) {
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(word));
  return word;
}

ONMT_DEVICE void multiply_add(float (&sums)[4], const std::uint32_t (&left)[4],
                              const std::uint32_t (&right)[2], Type type) {
#if __CUDA_ARCH__ >= 800
#define ONMT_MULTIPLY_ADD(name)                                                         \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." name "." name                   \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"   \
               : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])             \
               : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right[0]), \
                 "r"(right[1]))
  if (type == Type::bf16) {
    ONMT_MULTIPLY_ADD("bf16");
  } else {
    ONMT_MULTIPLY_ADD("f16");
  }
#undef ONMT_MULTIPLY_ADD
#else
  // Turing takes half the depth at a time, and has no bf16. Where its code runs in bf16 on a later
  // card, the start-up check replaces the op.
  ONMT_UNROLL for (int half = 0; half < 2 && type == Type::fp16; ++half) {
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
        "{%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(left[2 * half]), "r"(left[(2 * half) + 1]), "r"(right[half]));
  }
#endif
}

}  // namespace onmt::ops::cuda
