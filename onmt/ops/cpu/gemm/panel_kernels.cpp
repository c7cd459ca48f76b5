// Unlike the other kernels, these gain from VNNI and not from bf16.
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (ONMT_UNUSED_TARGETS | HWY_AVX3_ZEN4)
// This inline function of Highway's depends on the set of targets. Where it is not inlined, the
// linker would keep another file's copy, whose index points past this file's tables.
#define GetIndex GetIndexAmongPanelTargets

#include "onmt/ops/cpu/gemm/panel_kernels.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "onmt/runtime/allocator.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onmt/ops/cpu/gemm/panel_kernels.cpp"
#include <hwy/foreach_target.h>

#include "onmt/ops/cpu/kernels/gemm_pack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<std::int32_t> kSums;
using Integers = hn::Vec<hn::ScalableTag<std::int32_t>>;

// A tile's sums and a product's operands must fit in the registers.
constexpr std::size_t kVectors = kLanes >= 16 ? 4 : 2;
constexpr std::size_t kWidth = kVectors * kLanes;
template <class Element>
constexpr std::size_t kNarrowTileRows = sizeof(Element) == 1 ? 4 : 5;
template <class Element>
constexpr std::size_t kTileRows = kLanes >= 16 ? 6 : kNarrowTileRows<Element>;

// With few rows, the weights come from memory as they are used, so they are prefetched this far
// ahead. With narrower vectors the inner loop has no time for the extra loads.
constexpr std::size_t kFetchedWords = kLanes >= 16 ? 1024 : 0;

PanelFormat format_of_panels() {
  return {.width = kWidth, .has_vnni = kHasVnni};
}

// The fast Walsh-Hadamard transform of one block: first within each vector, then between them.
HWY_INLINE void mix_block(float* to, const float* from) {
  constexpr std::size_t kCount = kMixedColumns / kLanes;
  const Floats scale = splat(1 / std::sqrt(static_cast<float>(kMixedColumns)));
  const Integers lanes = hn::Iota(kSums, 0);
  std::array<Floats, kCount> block;
  unrolled<kCount>([&](std::size_t at) ONMT_INLINE_LAMBDA {
    block[at] = hn::Mul(hn::LoadU(kFloats, from + (at * kLanes)), scale);
  });
  unrolled<std::bit_width(kLanes) - 1>([&](std::size_t round) ONMT_INLINE_LAMBDA {
    const Integers bit = hn::Set(kSums, 1 << round);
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
  Integers total = hn::Zero(kSums);
  for_each_span(columns, [&](Span span) ONMT_INLINE_LAMBDA {
    const Integers rounded = hn::NearestInt(hn::Mul(load(values, span), splat(scale)));
    hn::StoreN(hn::DemoteTo(kNarrow, rounded), kNarrow, bytes + span.at, span.count);
    total = hn::Add(total, rounded);
  });
  step = 1 / scale;
  sum = static_cast<float>(hn::ReduceSum(kSums, total)) * step;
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

HWY_INLINE Floats scale_back(Integers sums, const PanelEpilogue& epilogue, std::size_t row,
                             Span span) {
  const Floats products =
      hn::Mul(hn::ConvertTo(kFloats, sums), hn::LoadU(kFloats, epilogue.weight_steps + span.at));
  return hn::MulAdd(products, splat(epilogue.rows[row].step),
                    hn::Mul(hn::LoadU(kFloats, epilogue.weight_sums + span.at),
                            splat(epilogue.rows[row].lowest)));
}

HWY_INLINE Floats scale_back(Floats sums, const PanelEpilogue& /*epilogue*/, std::size_t /*row*/,
                             Span /*span*/) {
  return sums;
}

template <class Vector>
HWY_INLINE void put(Vector sums, float* to, const PanelEpilogue& epilogue, std::size_t row,
                    Span span) {
  Floats values = scale_back(sums, epilogue, row, span);
  if (epilogue.bias.data != nullptr)
    values = hn::Add(values, load(static_cast<const float*>(epilogue.bias.data), span));
  if (epilogue.relu) values = relu(values);
  store(values, to, span);
}

template <class Element, std::size_t kRows>
HWY_INLINE void put_tile(const Sums<kRows, kVectors, Element>& sums, const Matrix& output,
                         const PanelGemm& product, std::size_t row, std::size_t panel) {
  const PanelEpilogue epilogue = product.epilogue;
  const std::size_t column = panel * kWidth;
  const std::size_t stride = output.stride;
  float* results = static_cast<float*>(output.start.data) + (row * stride);
  const auto put_rows = [&](std::size_t count) ONMT_INLINE_LAMBDA {
    unrolled<kRows * kVectors>([&](std::size_t index) ONMT_INLINE_LAMBDA {
      const std::size_t offset = index / kVectors;
      const std::size_t at = index % kVectors * kLanes;
      if (at >= count) return;
      put(sums[index], results + (offset * stride), epilogue, row + offset,
          {.at = column + at, .count = std::min(count - at, kLanes)});
    });
  };
  // Inlined twice, so that a whole panel pays nothing for masking.
  if (column + kWidth <= output.columns) {
    put_rows(kWidth);
  } else {
    put_rows(output.columns - column);
  }
}

// kRows rows by one panel, in registers.
template <class Element, std::size_t kRows>
HWY_NOINLINE void multiply_tile(const Matrix& output, const PanelGemm& product, std::size_t row,
                                std::size_t panel, Prefetcher& ahead) {
  const std::size_t row_bytes = product.depth * sizeof(Word);
  const auto sums = gemm_inner_loop<Element, kRows, kVectors, kFetchedWords>(
      {.first = static_cast<const std::byte*>(product.input) + (row * row_bytes),
       .row_step = row_bytes,
       .depth_step = sizeof(Word)},
      {.first = static_cast<const Word*>(product.panels.row(panel).data), .depth_step = kWidth},
      row_bytes / sizeof(Element), &ahead);
  put_tile<Element, kRows>(sums, output, product, row, panel);
}

template <class Element, std::size_t kRows = kTileRows<Element>>
HWY_INLINE void multiply_rows(const Matrix& output, const PanelGemm& product, std::size_t row,
                              std::size_t panel, Prefetcher& ahead) {
  if constexpr (kRows > 0) {
    if (row + kRows <= output.rows) {
      multiply_tile<Element, kRows>(output, product, row, panel, ahead);
    } else {
      multiply_rows<Element, kRows - 1>(output, product, row, panel, ahead);
    }
  }
}

// The words of a block of the input that are not zero. After a trained ReLU those are few, and
// leaving out the others changes no sum.
class NonzeroWords {
 public:
  // False if more than a quarter are, since the tiles are then faster.
  HWY_INLINE bool find(const PanelGemm& product, RowRange rows) {
    const std::size_t most = rows.count * product.depth / 4;
    if (rows.count >= starts_.size() || most + product.depth > places_.size()) return false;
    std::size_t count = 0;
    for (std::size_t row = 0; row < rows.count; ++row) {
      starts_[row] = static_cast<std::uint16_t>(count);
      const Word* words = words_of_row(product, rows.begin + row);
      for (std::size_t place = 0; place < product.depth; ++place) {
        places_[count] = static_cast<std::uint16_t>(place);
        count += words[place] != 0 ? 1 : 0;
        if (count > kDenseStart && count > ((row * product.depth) + place) / 2) return false;
      }
      if (count > most) return false;
    }
    starts_[rows.count] = static_cast<std::uint16_t>(count);
    first_row_ = rows.begin;
    return true;
  }

  template <class Element>
  HWY_NOINLINE void multiply(const Matrix& output, const PanelGemm& product, std::size_t row,
                             std::size_t panel, Prefetcher& ahead) const {
    const std::size_t begin = starts_[row - first_row_];
    const std::size_t end = starts_[row - first_row_ + 1];
    for (std::size_t at = begin; at < end && !ahead.is_done(); at += 16) ahead.fetch();
    const Word* words = words_of_row(product, row);
    const auto* weights = static_cast<const Word*>(product.panels.row(panel).data);
    Sums<1, kVectors, Element> sums;
    unrolled<kVectors>([&](std::size_t at)
                           ONMT_INLINE_LAMBDA { sums[at] = hn::Zero(SumTag<Element>()); });
    for (std::size_t entry = begin; entry < end; ++entry) {
      const std::size_t place = places_[entry];
      const Words word = hn::Set(kWords, words[place]);
      unrolled<kVectors>([&](std::size_t at) ONMT_INLINE_LAMBDA {
        sums[at] = add_products<Element>(
            sums[at], word, hn::Load(kWords, weights + (place * kWidth) + (at * kLanes)));
      });
    }
    put_tile<Element, 1>(sums, output, product, row, panel);
  }

 private:
  // A dense input is given up after this many words.
  static constexpr std::size_t kDenseStart = 96;

  static HWY_INLINE const Word* words_of_row(const PanelGemm& product, std::size_t row) {
    return static_cast<const Word*>(product.input) + (row * product.depth);
  }

  std::array<std::uint16_t, 24 << 10> places_;
  std::array<std::uint16_t, 1 << 10> starts_;
  std::size_t first_row_ = 0;
};

// A block of the input stays in the L2 cache while a group of panels stays in L1, and
// the next group is on its way from memory.
template <class Element>
void multiply_blocks(const Matrix& output, const PanelGemm& product, std::size_t begin,
                     std::size_t end) {
  constexpr std::size_t kBlockWords = 48 << 10;
  constexpr std::size_t kGroupWords = 4 << 10;
  constexpr std::size_t kRows = kTileRows<Element>;
  const std::size_t block_rows = hwy::RoundUpTo((kBlockWords / product.depth) + 1, kRows);
  const Matrix& panels = product.panels;
  const std::size_t group_panels = std::max<std::size_t>(kGroupWords / panels.columns, 1);
  Prefetcher ahead;
  NonzeroWords nonzero;
  for (std::size_t block = 0; block < output.rows; block += block_rows) {
    const std::size_t block_end = std::min(block + block_rows, output.rows);
    const bool is_sparse = nonzero.find(product, {.begin = block, .count = block_end - block});
    for (std::size_t group = begin; group < end; group += group_panels) {
      const std::size_t group_end = std::min(group + group_panels, end);
      ahead.aim_at(panels.of_rows({.begin = group_end,
                                   .count = std::min(group_panels, panels.rows - group_end)}),
                   {});
      for (std::size_t row = block; row < block_end; row += is_sparse ? 1 : kRows) {
        for (std::size_t panel = group; panel < group_end; ++panel) {
          if (is_sparse) {
            nonzero.multiply<Element>(output, product, row, panel, ahead);
          } else {
            multiply_rows<Element>(output, product, row, panel, ahead);
          }
        }
      }
    }
  }
}

// Writes a panel of `groups` groups in 4 bits as one in int8.
HWY_INLINE void unpack_nibbles(Word* to, const Word* from, std::size_t groups) {
  constexpr hn::ScalableTag<std::uint16_t> kPairs;
  constexpr hn::ScalableTag<std::uint8_t> kBytes;
  const Words low_halves = hn::Set(kWords, 0x0F0F0F0F);
  for (; groups-- > 0; from += kNibbleWords * kWidth, to += kGroupWeights / 4 * kWidth) {
    for (std::size_t at = 0; at < kWidth; at += kLanes) {
      const Words header = hn::Load(kWords, from + ((kNibbleWords - 1) * kWidth) + at);
      const auto step = hn::DupEven(hn::BitCast(kPairs, header));
      const auto lowest =
          hn::BitCast(kBytes, hn::Mul(hn::ShiftRight<16>(header), hn::Set(kWords, 0x01010101)));
      unrolled<kGroupWeights / 4>([&](std::size_t word) ONMT_INLINE_LAMBDA {
        const Words both = hn::Load(kWords, from + (word / 2 * kWidth) + at);
        const Words nibbles = hn::And(word % 2 == 0 ? both : hn::ShiftRight<4>(both), low_halves);
        // No product passes 255, so two bytes can share a multiplication.
        const auto steps = hn::BitCast(kBytes, hn::Mul(hn::BitCast(kPairs, nibbles), step));
        hn::Store(hn::BitCast(kWords, hn::Add(steps, lowest)), kWords, to + (word * kWidth) + at);
      });
    }
  }
}

// Each panel is unpacked into the cache, and then serves all rows.
void multiply_nibbles(const Matrix& output, const PanelGemm& product, std::size_t begin,
                      std::size_t end) {
  const std::size_t groups = product.panels.columns / (kNibbleWords * kWidth);
  Scratch unpacked;
  unpacked.reserve(groups * kGroupWeights / 4 * kWidth);
  Prefetcher ahead;
  for (std::size_t panel = begin; panel < end; ++panel) {
    unpack_nibbles(reinterpret_cast<Word*>(unpacked.data()),
                   static_cast<const Word*>(product.panels.row(panel).data), groups);
    if (panel + 1 < end) ahead.aim_at(product.panels.of_rows({.begin = panel + 1, .count = 1}), {});
    PanelGemm in_bytes = product;
    in_bytes.panels = {.start = {.data = unpacked.data()}};  // Every row of it is that panel.
    for (std::size_t row = 0; row < output.rows; row += kTileRows<std::int8_t>)
      multiply_rows<std::int8_t>(output, in_bytes, row, panel, ahead);
  }
}

void multiply_range(const Matrix& output, const PanelGemm& product, std::size_t begin,
                    std::size_t end) {
  if (product.has_nibbles) {
    multiply_nibbles(output, product, begin, end);
  } else if (product.epilogue.rows == nullptr) {
    multiply_blocks<float>(output, product, begin, end);
  } else {
    multiply_blocks<std::int8_t>(output, product, begin, end);
  }
}

void apply_epilogue_to_row(const Matrix& output, const PanelEpilogue& epilogue, std::size_t row) {
  auto* values = static_cast<float*>(output.row(row).data);
  for_each_span(output.columns, [&](Span span) ONMT_INLINE_LAMBDA {
    if (epilogue.rows == nullptr) {
      put(load(values, span), values, epilogue, row, span);
    } else {
      put(hn::BitCast(kSums, load(values, span)), values, epilogue, row, span);
    }
  });
}

}  // namespace
}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onmt::ops::cpu {

HWY_EXPORT(format_of_panels);
HWY_EXPORT(quantize_range);
HWY_EXPORT(quantize_weight_range);
HWY_EXPORT(pack_groups);
HWY_EXPORT(multiply_range);
HWY_EXPORT(apply_epilogue_to_row);

PanelFormat panel_format() {
  return HWY_DYNAMIC_DISPATCH(format_of_panels)();
}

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

PanelGemm PanelGemm::from(std::size_t output) const {
  PanelGemm rest = *this;
  const std::size_t first = output / panel_format().width;
  rest.panels = panels.of_rows({.begin = first, .count = panels.rows - first});
  if (epilogue.bias.data != nullptr) rest.epilogue.bias = epilogue.bias.from(output);
  if (epilogue.rows != nullptr) {
    rest.epilogue.weight_steps += output;
    rest.epilogue.weight_sums += output;
  }
  return rest;
}

void panel_gemm(const Matrix& output, const PanelGemm& product) {
  constexpr std::size_t kWordsPerThread = 32 << 10;
  if (output.rows == 0) return;
  const std::size_t width = panel_format().width;
  const std::size_t grain = kWordsPerThread / (output.rows * product.depth * width);
  parallel_for(hwy::DivCeil(output.columns, width), grain, [&](std::size_t begin, std::size_t end) {
    HWY_DYNAMIC_DISPATCH(multiply_range)(output, product, begin, end);
  });
}

void apply_epilogue(const Matrix& output, const PanelEpilogue& epilogue) {
  for_each_row(output, [&](std::size_t row) {
    HWY_DYNAMIC_DISPATCH(apply_epilogue_to_row)(output, epilogue, row);
  });
}

}  // namespace onmt::ops::cpu
#endif
