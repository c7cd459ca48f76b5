// The bf16 part of gemm_kernels.h. The parts are apart because each is slow to compile.

#include "onmt/ops/cpu/gemm/gemm_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onmt/ops/cpu/gemm/bf16_kernels.cpp"
#include <hwy/foreach_target.h>

#include "onmt/ops/cpu/gemm/blocked_gemm-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {
namespace {

void run_bf16(const Matrix& result, const GemmOperand& left, const GemmOperand& right,
              const Epilogue& epilogue, RowRange rows, RowRange columns) {
  BlockedGemm<hwy::bfloat16_t>(result, left, right, epilogue).run(rows, columns);
}

bool has_bf16() {
  return HWY_NATIVE_DOT_BF16 && HWY_ARCH_X86;
}

}  // namespace
}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onmt::ops::cpu {

HWY_EXPORT(run_bf16);
HWY_EXPORT(has_bf16);

void gemm_part_bf16(const Matrix& result, const GemmOperand& left, const GemmOperand& right,
                    const Epilogue& epilogue, RowRange rows, RowRange columns) {
  HWY_DYNAMIC_DISPATCH(run_bf16)(result, left, right, epilogue, rows, columns);
}

bool kernel_has_bf16() {
  return HWY_DYNAMIC_DISPATCH(has_bf16)();
}

}  // namespace onmt::ops::cpu
#endif
