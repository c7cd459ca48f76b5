// The int16 part of gemm_kernels.h. Like panel_kernels.cpp it gains from VNNI, and so has its own
// set of targets.
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (ONMT_UNUSED_TARGETS | HWY_AVX3_ZEN4)
#define GetIndex GetIndexAmongPanelTargets

#include "onmt/ops/cpu/gemm/gemm_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onmt/ops/cpu/gemm/int16_kernels.cpp"
#include <hwy/foreach_target.h>

#include "onmt/ops/cpu/gemm/blocked_gemm-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {
namespace {

void run_int16(const Matrix& result, const GemmOperand& left, const GemmOperand& right,
               const Epilogue& epilogue, RowRange rows, RowRange columns) {
  BlockedGemm<std::int16_t>(result, left, right, epilogue).run(rows, columns);
}

}  // namespace
}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onmt::ops::cpu {

HWY_EXPORT(run_int16);

void gemm_part_int16(const Matrix& result, const GemmOperand& left, const GemmOperand& right,
                     const Epilogue& epilogue, RowRange rows, RowRange columns) {
  HWY_DYNAMIC_DISPATCH(run_int16)(result, left, right, epilogue, rows, columns);
}

}  // namespace onmt::ops::cpu
#endif
