#include "onmt/ops/cpu/gemm/quantize_kernels.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "onmt/runtime/allocator.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onmt/ops/cpu/gemm/quantize_kernels.cpp"
#include <hwy/foreach_target.h>

#include "onmt/ops/cpu/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<std::int32_t> kIntegers;
using Rounded = hn::Vec<hn::ScalableTag<std::int32_t>>;

// The fast Walsh-Hadamard transform of one block: first within each vector, then between them.
HWY_INLINE void mix_block(float* to, const float* from) {
  constexpr std::size_t kCount = kMixedColumns / kLanes;
  const Floats scale = splat(1 / std::sqrt(static_cast<float>(kMixedColumns)));
  const Rounded lanes = hn::Iota(kIntegers, 0);
  std::array<Floats, kCount> block;
  unrolled<kCount>([&](std::size_t at) ONMT_INLINE_LAMBDA {
    block[at] = hn::Mul(hn::LoadU(kFloats, from + (at * kLanes)), scale);
  });
  unrolled<std::bit_width(kLanes) - 1>([&](std::size_t round) ONMT_INLINE_LAMBDA {
    const Rounded bit = hn::Set(kIntegers, 1 << round);
    const auto partners = hn::IndicesFromVec(kFloats, hn::Xor(lanes, bit));
    const Floats signs =
        hn::IfThenElse(hn::RebindMask(kFloats, hn::TestBit(lanes, bit)), splat(-1), splat(1));
    unrolled<kCount>([&](std::size_t at) ONMT_INLINE_LAMBDA {
      block[at] = hn::MulAdd(block[at], signs, hn::TableLookupLanes(block[at], partners));
    });
  });
  unrolled<std::bit_width(kCount) - 1>([&](std::size_t round) ONMT_INLINE_LAMBDA {
    const std::size_t bit = std::size_t{1} << round;
    const std::array<Floats, kCount> before = block;
    unrolled<kCount>([&](std::size_t at) ONMT_INLINE_LAMBDA {
      block[at] = (at & bit) == 0 ? hn::Add(before[at], before[at ^ bit])
                                  : hn::Sub(before[at ^ bit], before[at]);
    });
  });
  unrolled<kCount>([&](std::size_t at)
                       ONMT_INLINE_LAMBDA { hn::StoreU(block[at], kFloats, to + (at * kLanes)); });
}

// Returns the row as it is to be rounded, which is in `room` if it differs.
HWY_INLINE const float* changed_row(const Matrix& matrix, std::size_t row, ColumnChange change,
                                    Scratch& room) {
  const auto* values = static_cast<const float*>(matrix.row(row).data);
  if (change.factors == nullptr && !change.mixes) return values;
  room.reserve(matrix.columns);
  float* to = room.data();
  std::size_t done = 0;
  if (change.factors != nullptr) {
    for_each_span(matrix.columns, [&](Span span) ONMT_INLINE_LAMBDA {
      store(hn::Mul(load(values, span), load(change.factors, span)), to, span);
    });
    values = to;
  }
  for (; change.mixes && done + kMixedColumns <= matrix.columns; done += kMixedColumns)
    mix_block(to + done, values + done);
  if (values != to) std::copy(values + done, values + matrix.columns, to + done);
  return to;
}

void quantize_range(std::uint8_t* bytes, std::size_t stride, RowScale* scales, const Matrix& input,
                    ColumnChange change, float largest, std::size_t begin, std::size_t end) {
  constexpr hn::Rebind<std::uint8_t, hn::ScalableTag<float>> kNarrow;
  Scratch room;
  for (std::size_t row = begin; row < end; ++row) {
    const float* values = changed_row(input, row, change, room);
    Floats low = splat(values[0]);
    Floats high = low;
    for_each_span(input.columns, [&](Span span) ONMT_INLINE_LAMBDA {
      const Floats own = load(values, span);
      low = hn::Min(low, within(span, own, low));
      high = hn::Max(high, within(span, own, high));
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

HWY_INLINE void quantize_weight_row(std::int8_t* bytes, float& step, float& sum,
                                    const float* values, std::size_t columns) {
  constexpr hn::Rebind<std::int8_t, hn::ScalableTag<float>> kNarrow;
  Floats largest = splat(0);
  for_each_span(columns, [&](Span span) ONMT_INLINE_LAMBDA {
    largest = hn::Max(largest, hn::Abs(load(values, span)));
  });
  const float magnitude = hn::ReduceMax(kFloats, largest);
  const float scale = magnitude > 1e-30F ? 127 / magnitude : 1;
  Rounded total = hn::Zero(kIntegers);
  for_each_span(columns, [&](Span span) ONMT_INLINE_LAMBDA {
    const Rounded rounded = hn::NearestInt(hn::Mul(load(values, span), splat(scale)));
    hn::StoreN(hn::DemoteTo(kNarrow, rounded), kNarrow, bytes + span.at, span.count);
    total = hn::Add(total, rounded);
  });
  step = 1 / scale;
  sum = static_cast<float>(hn::ReduceSum(kIntegers, total)) * step;
}

void quantize_weight_range(std::int8_t* bytes, float* steps, float* sums, const Matrix& weight,
                           ColumnChange change, std::size_t begin, std::size_t end) {
  Scratch room;
  for (std::size_t row = begin; row < end; ++row) {
    quantize_weight_row(bytes + (row * weight.columns), steps[row], sums[row],
                        changed_row(weight, row, change, room), weight.columns);
  }
}

struct NibbleGrid {
  float lowest = 0;
  float step = 1;

  [[nodiscard]] HWY_INLINE Floats place_of(Floats values) const {
    const Floats places = hn::Round(hn::Mul(hn::Sub(values, splat(lowest)), splat(1 / step)));
    return hn::Clamp(places, splat(0), splat(15));
  }
};

// Of the grids about as wide as a group's range, the one with the least squared error.
HWY_INLINE NibbleGrid best_grid(const std::array<float, kGroupWeights>& values) {
  const auto [least, most] = std::ranges::minmax(values);
  NibbleGrid best;
  float best_error = HUGE_VALF;
  const int widest = std::max(static_cast<int>(most - least + 14) / 15, 1);
  for (int step = std::max(widest - 2, 1); step <= widest; ++step) {
    const int centred = (static_cast<int>(least + most) - (15 * step)) / 2;
    for (int lowest = centred - (step / 2); lowest <= centred + ((step + 1) / 2); ++lowest) {
      const NibbleGrid grid{
          .lowest = static_cast<float>(std::clamp(lowest, -128, 127 - (15 * step))),
          .step = static_cast<float>(step)};
      Floats errors = splat(0);
      for (std::size_t at = 0; at < kGroupWeights; at += kLanes) {
        const Floats own = hn::LoadU(kFloats, values.data() + at);
        const Floats error =
            hn::MulAdd(grid.place_of(own), splat(grid.step), hn::Sub(splat(grid.lowest), own));
        errors = hn::MulAdd(error, error, errors);
      }
      if (const float error = sum_of(errors); error < best_error) {
        best_error = error;
        best = grid;
      }
    }
  }
  return best;
}

std::int64_t pack_groups(std::uint32_t* groups, const std::int8_t* weights, std::size_t count) {
  std::int64_t sum = 0;
  for (std::size_t first = 0; first < count; first += kGroupWeights, groups += kNibbleWords) {
    const std::size_t own = std::min(kGroupWeights, count - first);
    std::array<float, kGroupWeights> values{};
    std::copy_n(weights + first, own, values.begin());
    const NibbleGrid grid = best_grid(values);
    for (std::size_t at = 0; at < kGroupWeights; at += kLanes)
      hn::StoreU(grid.place_of(hn::LoadU(kFloats, values.data() + at)), kFloats, &values[at]);
    std::fill_n(groups, kNibbleWords, 0);
    for (std::size_t at = 0; at < own; ++at) {
      groups[at / 8] |= static_cast<std::uint32_t>(values[at]) << ((at % 4 * 8) + (at / 4 % 2 * 4));
      sum += static_cast<std::int64_t>(grid.lowest + (grid.step * values[at]));
    }
    const auto lowest = static_cast<std::uint8_t>(static_cast<int>(grid.lowest));
    groups[kNibbleWords - 1] =
        static_cast<std::uint32_t>(grid.step) | (std::uint32_t{lowest} << 16U);
  }
  return sum;
}

}  // namespace
}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onmt::ops::cpu {

HWY_EXPORT(quantize_range);
HWY_EXPORT(quantize_weight_range);
HWY_EXPORT(pack_groups);

void quantize_rows(std::uint8_t* bytes, std::size_t stride, RowScale* scales, const Matrix& input,
                   ColumnChange change, float largest) {
  parallel_for(input.rows, input.grain(), [&](std::size_t begin, std::size_t end) {
    HWY_DYNAMIC_DISPATCH(quantize_range)(bytes, stride, scales, input, change, largest, begin, end);
  });
}

void quantize_weights(std::int8_t* bytes, float* steps, float* sums, const Matrix& weight,
                      ColumnChange change) {
  parallel_for(weight.rows, weight.grain(), [&](std::size_t begin, std::size_t end) {
    HWY_DYNAMIC_DISPATCH(quantize_weight_range)(bytes, steps, sums, weight, change, begin, end);
  });
}

std::int64_t pack_nibbles(std::uint32_t* groups, const std::int8_t* weights, std::size_t count) {
  return HWY_DYNAMIC_DISPATCH(pack_groups)(groups, weights, count);
}

}  // namespace onmt::ops::cpu
#endif
