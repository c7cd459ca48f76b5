// The fp32 half of gemm_kernels.h. The halves are apart because each is slow to compile.

#include "onmt/ops/cpu/gemm/gemm_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onmt/ops/cpu/gemm/fp32_kernels.cpp"
#include <hwy/foreach_target.h>

#include "onmt/ops/cpu/gemm/blocked_gemm-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {
namespace {

void run_fp32(const Matrix& result, const GemmOperand& left, const GemmOperand& right,
              const Epilogue& epilogue, RowRange rows, RowRange columns) {
  BlockedGemm<false>(result, left, right, epilogue).run(rows, columns);
}

}  // namespace
}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onmt::ops::cpu {

HWY_EXPORT(run_fp32);

void gemm_part_fp32(const Matrix& result, const GemmOperand& left, const GemmOperand& right,
                    const Epilogue& epilogue, RowRange rows, RowRange columns) {
  HWY_DYNAMIC_DISPATCH(run_fp32)(result, left, right, epilogue, rows, columns);
}

}  // namespace onmt::ops::cpu
#endif
