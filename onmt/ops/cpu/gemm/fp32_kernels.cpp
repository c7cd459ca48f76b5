// The fp32 part of gemm_kernels.h. The parts are apart because each is slow to compile.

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
  BlockedGemm<float>(result, left, right, epilogue).run(rows, columns);
}

float spin(std::size_t count) {
  constexpr std::size_t kSums = kTileRows * kTileVectors;
  Sums<kTileRows, kTileVectors> sums;
  unrolled<kSums>([&](std::size_t at)
                      ONMT_INLINE_LAMBDA { sums[at] = splat(static_cast<float>(at)); });
  for (std::size_t done = 0; done < count; done += kSums * kLanes) {
    unrolled<kSums>([&](std::size_t at) ONMT_INLINE_LAMBDA {
      sums[at] = hn::MulAdd(sums[at], splat(0.999F), splat(1));
    });
  }
  Floats total = splat(0);
  unrolled<kSums>([&](std::size_t at) ONMT_INLINE_LAMBDA { total = hn::Add(total, sums[at]); });
  return sum_of(total);
}

}  // namespace
}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onmt::ops::cpu {

HWY_EXPORT(run_fp32);
HWY_EXPORT(spin);

float multiply_in_registers(std::size_t count) {
  return HWY_DYNAMIC_DISPATCH(spin)(count);
}

void gemm_part_fp32(const Matrix& result, const GemmOperand& left, const GemmOperand& right,
                    const Epilogue& epilogue, RowRange rows, RowRange columns) {
  HWY_DYNAMIC_DISPATCH(run_fp32)(result, left, right, epilogue, rows, columns);
}

}  // namespace onmt::ops::cpu
#endif
