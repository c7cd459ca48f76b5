#pragma once

// The bodies of all kernels: a function `run(kernel, shared)` for each struct of kernels.h, which
// every thread of every block calls. `shared` is the block's Shared<Kernel>, with unspecified
// content at the start.
//
// They are plain C++ but for these names, which the including file defines first. A card's are in
// card/intrinsics.cuh, and the tests have an emulation.
//
//   ONMT_DEVICE, ONMT_UNROLL       Mark a function, and a loop over an array in registers.
//   thread_index(), block_index()
//   barrier(), warp_barrier()      Wait for all threads of the block, or of the warp.
//   shuffle_xor(word, lanes)       The word of lane (own ^ lanes). All lanes of the warp call it.
//   read<T>(address), write(address, value), atomic_add(address, value)
//                                  The only ways to the device's memory.
//   widen(bits, type), narrow(value, type)
//                                  Between fp32 and the 16-bit types.
//   quick_exp(x)                   exp(x) within about 1e-6 of it, for x from -10 to 0.
//
// All lanes of a warp call these two together. They work on 8 by 8 matrices of 16-bit numbers, of
// which lane 4g + t holds columns 2t and 2t + 1 of row g in one word.
//
//   transposed(word)
//   multiply_add(sums, left, right, type)
//                                  sums += left x transpose(right), for 16 rows, 8 columns and a
//                                  depth of 16. `left` is four such matrices: upper and lower, and
//                                  then the same for the second half of the depth. `right` is one
//                                  for each half of the depth. `sums` is an upper and a lower one,
//                                  with two floats in place of each word.

#include "onmt/ops/cuda/kernels/attention.cuh"
#include "onmt/ops/cuda/kernels/decoding.cuh"
#include "onmt/ops/cuda/kernels/norm.cuh"
#include "onmt/ops/cuda/kernels/recurrent.cuh"
#include "onmt/ops/cuda/kernels/rows.cuh"
#include "onmt/ops/cuda/kernels/tensor_core_attention.cuh"
#include "onmt/ops/cuda/kernels/training.cuh"
