#include "onmt/ops/cpu/update_kernels.h"

#include <algorithm>
#include <numeric>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onmt/ops/cpu/update_kernels.cpp"
#include <hwy/foreach_target.h>

#include "onmt/ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {
namespace {

float sum_part(Row values, std::size_t count) {
  Floats sum = splat(0);
  for_each_span(count, [&](Span span) ONMT_INLINE_LAMBDA {
    const Floats value = load(values, span);
    sum = hn::MulAdd(value, value, sum);
  });
  return sum_of(sum);
}

void adam_part(const AdamBuffers& buffers, AdamFactors factors, std::size_t begin,
               std::size_t end) {
  const auto floats = [&](const Matrix& buffer) {
    return static_cast<float*>(buffer.start.data) + begin;
  };
  float* values = floats(buffers.value);
  float* gradients = floats(buffers.gradient);
  float* means = floats(buffers.mean);
  float* squares = floats(buffers.mean_square);
  const Row operand = buffers.compute_weight.exists() ? buffers.compute_weight.start.from(begin) : Row{};
  for_each_span(end - begin, [&](Span span) ONMT_INLINE_LAMBDA {
    const Floats earlier = load(values, span);
    const Floats gradient = hn::MulAdd(load(gradients, span), splat(factors.gradient_scale),
                                       hn::Mul(earlier, splat(factors.penalty)));
    Floats mean = load(means, span);
    Floats square = load(squares, span);
    mean = flush_tiny(hn::MulAdd(hn::Sub(gradient, mean), splat(factors.mean_rate), mean));
    square = flush_tiny(
        hn::MulAdd(hn::MulSub(gradient, gradient, square), splat(factors.square_rate), square));
    const Floats root =
        hn::MulAdd(hn::Sqrt(square), splat(factors.root_correction), splat(factors.epsilon));
    const Floats value = hn::NegMulAdd(hn::Div(mean, root), splat(factors.step_size),
                                       hn::Mul(earlier, splat(factors.kept)));
    store(mean, means, span);
    store(square, squares, span);
    store(value, values, span);
    store(splat(0), gradients, span);
    if (operand.data != nullptr) store(value, operand, span);
  });
}

}  // namespace
}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onmt::ops::cpu {

HWY_EXPORT(sum_part);
HWY_EXPORT(adam_part);

double sum_of_squares(const Matrix& values) {
  constexpr std::size_t kPart = 4096;
  std::vector<double> sums((values.columns + kPart - 1) / kPart);
  parallel_for(sums.size(), 4, [&](std::size_t begin, std::size_t end) {
    for (std::size_t part = begin; part < end; ++part) {
      sums[part] = HWY_DYNAMIC_DISPATCH(sum_part)(values.start.from(part * kPart),
                                                  std::min(kPart, values.columns - (part * kPart)));
    }
  });
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

void apply_adam(const AdamBuffers& buffers, const AdamFactors& factors) {
  parallel_for(buffers.value.columns, 4096, [&](std::size_t begin, std::size_t end) {
    HWY_DYNAMIC_DISPATCH(adam_part)(buffers, factors, begin, end);
  });
}

}  // namespace onmt::ops::cpu
#endif
