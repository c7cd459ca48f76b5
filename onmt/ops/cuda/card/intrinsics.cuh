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

}  // namespace onmt::ops::cuda
