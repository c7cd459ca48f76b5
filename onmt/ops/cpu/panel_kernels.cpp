#include "onmt/ops/cpu/panel_kernels.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onmt/ops/cpu/panel_kernels.cpp"
#include <hwy/foreach_target.h>

#include "onmt/ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<std::int32_t> kSums;
constexpr hn::ScalableTag<std::int16_t> kPairs;
constexpr hn::ScalableTag<std::int8_t> kWeights;
constexpr hn::ScalableTag<std::uint8_t> kBytes;
using Sums = hn::Vec<hn::ScalableTag<std::int32_t>>;

// With two vectors each, their sums and a product's operands must fit in AVX2's registers.
template <class Word>
constexpr std::size_t kTileRows = std::is_same_v<Word, float> ? 5 : 4;

std::size_t width_of_panels() {
  return 2 * hn::Lanes(kFloats);
}

void quantize_range(std::uint8_t* bytes, std::size_t stride, RowScale* scales, const Matrix& input,
                    float largest, std::size_t begin, std::size_t end) {
  constexpr hn::Rebind<std::uint8_t, hn::ScalableTag<float>> kNarrow;
  for (std::size_t row = begin; row < end; ++row) {
    const auto* values = static_cast<const float*>(input.row(row).data);
    Floats low = splat(values[0]);
    Floats high = low;
    for_each_span(input.columns, [&](Span span) ONMT_INLINE_LAMBDA {
      low = hn::Min(low, within(span, load(values, span), low));
      high = hn::Max(high, within(span, load(values, span), high));
    });
    const float lowest = hn::ReduceMin(kFloats, low);
    const float step = (hn::ReduceMax(kFloats, high) - lowest) / largest;
    scales[row] = {.lowest = lowest, .step = step};
    const Floats inverse = splat(step > 1e-30F ? 1 / step : 0);
    std::uint8_t* to = bytes + (row * stride);
    for_each_span(input.columns, [&](Span span) ONMT_INLINE_LAMBDA {
      const Floats steps = hn::Mul(hn::Sub(load(values, span), splat(lowest)), inverse);
      const auto narrow = hn::DemoteTo(kNarrow, hn::NearestInt(steps));
      if (span.count == hn::Lanes(kFloats)) {
        hn::StoreU(narrow, kNarrow, to + span.at);
      } else {
        hn::StoreN(narrow, kNarrow, to + span.at, span.count);
      }
    });
    std::fill(to + input.columns, to + stride, 0);
  }
}

void quantize_weight_row(std::int8_t* bytes, float& step, float& sum, const float* values,
                         std::size_t columns) {
  constexpr hn::Rebind<std::int8_t, hn::ScalableTag<float>> kNarrow;
  Floats largest = splat(0);
  for_each_span(columns, [&](Span span) ONMT_INLINE_LAMBDA {
    largest = hn::Max(largest, hn::Abs(load(values, span)));
  });
  const float magnitude = hn::ReduceMax(kFloats, largest);
  const float scale = magnitude > 1e-30F ? 127 / magnitude : 1;
  Sums total = hn::Zero(kSums);
  for_each_span(columns, [&](Span span) ONMT_INLINE_LAMBDA {
    const Sums rounded = hn::NearestInt(hn::Mul(load(values, span), splat(scale)));
    hn::StoreN(hn::DemoteTo(kNarrow, rounded), kNarrow, bytes + span.at, span.count);
    total = hn::Add(total, rounded);
  });
  step = 1 / scale;
  sum = static_cast<float>(hn::ReduceSum(kSums, total)) * step;
}

HWY_INLINE Floats scale_back(Sums sums, const Finish& finish, std::size_t row, Span span) {
  const Floats products =
      hn::Mul(hn::ConvertTo(kFloats, sums), hn::LoadU(kFloats, finish.weight_steps + span.at));
  return hn::MulAdd(
      products, splat(finish.rows[row].step),
      hn::Mul(hn::LoadU(kFloats, finish.weight_sums + span.at), splat(finish.rows[row].lowest)));
}

HWY_INLINE Floats scale_back(Floats sums, const Finish& /*finish*/, std::size_t /*row*/,
                             Span /*span*/) {
  return sums;
}

template <class Vector>
HWY_INLINE void put(Vector sums, float* to, const Finish& finish, std::size_t row, Span span) {
  Floats values = scale_back(sums, finish, row, span);
  if (finish.bias.data != nullptr)
    values = hn::Add(values, load(static_cast<const float*>(finish.bias.data), span));
  if (finish.relu) values = relu(values);
  store(values, to, span);
}

HWY_INLINE Floats add_product(Floats sums, Floats input, Floats weights) {
  return hn::MulAdd(input, weights, sums);
}

HWY_INLINE Sums add_product(Sums sums, Sums input, Sums weights) {
  const auto pairs = hn::SatWidenMulPairwiseAdd(kPairs, hn::BitCast(kBytes, input),
                                                hn::BitCast(kWeights, weights));
  return hn::Add(sums, hn::WidenMulPairwiseAdd(kSums, pairs, hn::Set(kPairs, 1)));
}

// kRows rows by one panel, in registers. Word is float, or int32 for four bytes.
template <class Word, std::size_t kRows>
HWY_NOINLINE void multiply_tile(const Matrix& output, const PanelProduct& product, std::size_t row,
                                std::size_t panel) {
  constexpr hn::ScalableTag<Word> kTag;
  using Vector = hn::Vec<hn::ScalableTag<Word>>;
  const std::size_t lanes = hn::Lanes(kTag);
  const std::size_t depth = product.depth;
  const Word* input = static_cast<const Word*>(product.input) + (row * depth);
  const Word* weights = static_cast<const Word*>(product.panels) + (panel * depth * 2 * lanes);
  // NOLINTBEGIN(readability-isolate-declaration): they are one tile of sums, held in registers.
  Vector low0 = hn::Zero(kTag), low1 = low0, low2 = low0, low3 = low0, low4 = low0;
  Vector high0 = low0, high1 = low0, high2 = low0, high3 = low0, high4 = low0;
  // NOLINTEND(readability-isolate-declaration)
  const auto for_each_row = [&](const auto& body) ONMT_INLINE_LAMBDA {
    body(0, low0, high0);
    if constexpr (kRows > 1) body(1, low1, high1);
    if constexpr (kRows > 2) body(2, low2, high2);
    if constexpr (kRows > 3) body(3, low3, high3);
    if constexpr (kRows > 4) body(4, low4, high4);
  };
  for (const Word* last = input + depth; input != last; ++input, weights += 2 * lanes) {
    const Vector left = hn::Load(kTag, weights);
    const Vector right = hn::Load(kTag, weights + lanes);
    for_each_row([&](std::size_t offset, Vector& low, Vector& high) ONMT_INLINE_LAMBDA {
      Word word{};
      std::memcpy(&word, input + (offset * depth), sizeof(word));
      low = add_product(low, hn::Set(kTag, word), left);
      high = add_product(high, hn::Set(kTag, word), right);
    });
  }
  const Finish finish = product.finish;
  const std::size_t column = panel * 2 * lanes;
  const std::size_t columns = output.columns - column;
  const std::size_t stride = output.stride;
  float* results = static_cast<float*>(output.start.data) + (row * stride);
  const auto put_rows = [&](std::size_t count) ONMT_INLINE_LAMBDA {
    for_each_row([&](std::size_t offset, Vector& low, Vector& high) ONMT_INLINE_LAMBDA {
      float* to = results + (offset * stride);
      put(low, to, finish, row + offset, {.at = column, .count = std::min(count, lanes)});
      if (count > lanes)
        put(high, to, finish, row + offset, {.at = column + lanes, .count = count - lanes});
    });
  };
  // Inlined twice, so that a whole panel pays nothing for masking.
  if (columns >= 2 * lanes) {
    put_rows(2 * lanes);
  } else {
    put_rows(columns);
  }
}

template <class Word, std::size_t kRows = kTileRows<Word>>
HWY_INLINE void multiply_rows(const Matrix& output, const PanelProduct& product, std::size_t row,
                              std::size_t panel) {
  if constexpr (kRows > 0) {
    if (row + kRows <= output.rows) {
      multiply_tile<Word, kRows>(output, product, row, panel);
    } else {
      multiply_rows<Word, kRows - 1>(output, product, row, panel);
    }
  }
}

// A block of the input stays in the second cache while a group of panels stays in the first.
template <class Word>
void multiply_blocks(const Matrix& output, const PanelProduct& product, std::size_t begin,
                     std::size_t end) {
  constexpr std::size_t kBlockWords = 48 << 10;
  constexpr std::size_t kGroupWords = 4 << 10;
  const std::size_t block_rows = hwy::RoundUpTo((kBlockWords / product.depth) + 1, kTileRows<Word>);
  const std::size_t group_panels =
      std::max<std::size_t>(kGroupWords / (product.depth * width_of_panels()), 1);
  for (std::size_t block = 0; block < output.rows; block += block_rows) {
    const std::size_t block_end = std::min(block + block_rows, output.rows);
    for (std::size_t group = begin; group < end; group += group_panels) {
      const std::size_t group_end = std::min(group + group_panels, end);
      for (std::size_t row = block; row < block_end; row += kTileRows<Word>) {
        for (std::size_t panel = group; panel < group_end; ++panel)
          multiply_rows<Word>(output, product, row, panel);
      }
    }
  }
}

void multiply_range(const Matrix& output, const PanelProduct& product, std::size_t begin,
                    std::size_t end) {
  if (product.finish.rows == nullptr) {
    multiply_blocks<float>(output, product, begin, end);
  } else {
    multiply_blocks<std::int32_t>(output, product, begin, end);
  }
}

void finish_row(const Matrix& output, const Finish& finish, std::size_t row) {
  auto* values = static_cast<float*>(output.row(row).data);
  for_each_span(output.columns, [&](Span span) ONMT_INLINE_LAMBDA {
    if (finish.rows == nullptr) {
      put(load(values, span), values, finish, row, span);
    } else {
      put(hn::BitCast(kSums, load(values, span)), values, finish, row, span);
    }
  });
}

}  // namespace
}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onmt::ops::cpu {

HWY_EXPORT(width_of_panels);
HWY_EXPORT(quantize_range);
HWY_EXPORT(quantize_weight_row);
HWY_EXPORT(multiply_range);
HWY_EXPORT(finish_row);

std::size_t panel_width() {
  return HWY_DYNAMIC_DISPATCH(width_of_panels)();
}

void quantize_rows(std::uint8_t* bytes, std::size_t stride, RowScale* scales, const Matrix& input,
                   float largest) {
  parallel_for(input.rows, input.grain(), [&](std::size_t begin, std::size_t end) {
    HWY_DYNAMIC_DISPATCH(quantize_range)(bytes, stride, scales, input, largest, begin, end);
  });
}

void quantize_weights(std::int8_t* bytes, float* steps, float* sums, const Matrix& weight) {
  for_each_row(weight, [&](std::size_t row) {
    HWY_DYNAMIC_DISPATCH(quantize_weight_row)(bytes + (row * weight.columns), steps[row], sums[row],
                                              static_cast<const float*>(weight.row(row).data),
                                              weight.columns);
  });
}

void multiply_panels(const Matrix& output, const PanelProduct& product) {
  constexpr std::size_t kWordsPerThread = 32 << 10;
  const std::size_t width = panel_width();
  const std::size_t grain = kWordsPerThread / (output.rows * product.depth * width);
  parallel_for(hwy::DivCeil(output.columns, width), grain, [&](std::size_t begin, std::size_t end) {
    HWY_DYNAMIC_DISPATCH(multiply_range)(output, product, begin, end);
  });
}

void finish_rows(const Matrix& output, const Finish& finish) {
  for_each_row(output,
               [&](std::size_t row) { HWY_DYNAMIC_DISPATCH(finish_row)(output, finish, row); });
}

}  // namespace onmt::ops::cpu
#endif
