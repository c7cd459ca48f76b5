// The instruction sets are those of panel_kernels.cpp, for its reasons, so that both round alike.
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (ONMT_UNUSED_TARGETS | HWY_AVX3_ZEN4)
#define GetIndex GetIndexAmongPanelTargets

#include <algorithm>
#include <array>

#include "onmt/ops/cpu/gemm/panel_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onmt/ops/cpu/gemm/listed_kernels.cpp"
#include <hwy/foreach_target.h>

#include "onmt/ops/cpu/kernels/gemm_pack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {
namespace {

// A vector's worth of outputs. If fewer are left, the last is repeated.
struct OutputGroup {
  std::array<const Word*, kLanes> weights;
  std::array<float, kLanes> steps, sums, biases;
};

// Lane i is the dot product of the input with the group's weights[i].
template <class Element>
HWY_INLINE auto dot_products(const Word* input, const OutputGroup& group, std::size_t depth) {
  constexpr SumTag<Element> kTotals;
  Sums<1, kLanes, Element> sums;
  unrolled<kLanes>([&](std::size_t at) ONMT_INLINE_LAMBDA { sums[at] = hn::Zero(kTotals); });
  for_each_span(depth, [&](Span span) ONMT_INLINE_LAMBDA {
    const auto read = [&](const Word* row) ONMT_INLINE_LAMBDA {
      return span.count == kLanes ? hn::LoadU(kWords, row + span.at)
                                  : hn::LoadN(kWords, row + span.at, span.count);
    };
    const Words own = read(input);
    unrolled<kLanes>([&](std::size_t at) ONMT_INLINE_LAMBDA {
      sums[at] = add_products<Element>(sums[at], own, read(group.weights[at]));
    });
  });
  // Each round adds neighbouring lanes, which halves the number of vectors.
  unrolled<std::bit_width(kLanes) - 1>([&](std::size_t round) ONMT_INLINE_LAMBDA {
    unrolled<kLanes / 2>([&](std::size_t at) ONMT_INLINE_LAMBDA {
      if (at >= kLanes >> (round + 1)) return;
      sums[at] = hn::Add(hn::ConcatEven(kTotals, sums[(2 * at) + 1], sums[2 * at]),
                         hn::ConcatOdd(kTotals, sums[(2 * at) + 1], sums[2 * at]));
    });
  });
  return sums[0];
}

void multiply_listed(const Matrix& output, const PanelGemm& product, std::size_t first_row,
                     const Word* words, std::span<const std::int32_t> outputs) {
  const PanelEpilogue& epilogue = product.epilogue;
  const auto* biases = static_cast<const float*>(epilogue.bias.data);
  const auto id_at = [&](std::size_t place) ONMT_INLINE_LAMBDA {
    return static_cast<std::size_t>(outputs[std::min(place, outputs.size() - 1)]);
  };
  for (std::size_t first = 0; first < outputs.size(); first += kLanes) {
    OutputGroup group{};
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      const std::size_t id = id_at(first + lane);
      group.weights[lane] = words + (id * product.depth);
      if (biases != nullptr) group.biases[lane] = biases[id];
      if (epilogue.rows != nullptr) {
        group.steps[lane] = epilogue.weight_steps[id];
        group.sums[lane] = epilogue.weight_sums[id];
      }
      // The rows lie scattered, so the processor cannot foresee them.
      const Word* later = words + (id_at(first + (2 * kLanes) + lane) * product.depth);
      for (std::size_t at = 0; at < product.depth; at += kCacheLine / sizeof(Word))
        prefetch(later + at);
    }
    for (std::size_t row = 0; row < output.rows; ++row) {
      const Word* input =
          static_cast<const Word*>(product.input) + ((first_row + row) * product.depth);
      Floats values;
      if (epilogue.rows == nullptr) {
        values = dot_products<float>(input, group, product.depth);
      } else {
        const auto [lowest, step] = epilogue.rows[first_row + row];
        const Floats totals =
            hn::ConvertTo(kFloats, dot_products<std::int8_t>(input, group, product.depth));
        values = hn::MulAdd(hn::Mul(totals, hn::LoadU(kFloats, group.steps.data())), splat(step),
                            hn::Mul(hn::LoadU(kFloats, group.sums.data()), splat(lowest)));
      }
      store(hn::Add(values, hn::LoadU(kFloats, group.biases.data())), output.row(row),
            {.at = first, .count = std::min(kLanes, outputs.size() - first)});
    }
  }
}

}  // namespace
}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onmt::ops::cpu {

HWY_EXPORT(multiply_listed);

void listed_gemm(const Matrix& output, const PanelGemm& product, std::size_t first_row,
                 const std::uint32_t* words, std::span<const std::int32_t> outputs) {
  HWY_DYNAMIC_DISPATCH(multiply_listed)(output, product, first_row, words, outputs);
}

}  // namespace onmt::ops::cpu
#endif
