#pragma once

#include "onmt/ops/cpu/gemm_kernels.h"

namespace onmt::ops::cpu {

// All of left x right by multiply_part, shared among the threads.
void multiply_on_threads(const Matrix& result, const Factor& left, const Factor& right,
                         const Epilogue& epilogue);

}  // namespace onmt::ops::cpu
