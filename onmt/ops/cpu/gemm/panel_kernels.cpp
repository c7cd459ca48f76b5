// Unlike the other kernels, these gain from VNNI and not from bf16.
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (ONMT_UNUSED_TARGETS | HWY_AVX3_ZEN4)
// This inline function of Highway's depends on the set of targets. Where it is not inlined, the
// linker would keep another file's copy, whose index points past this file's tables.
#define GetIndex GetIndexAmongPanelTargets

#include "onmt/ops/cpu/gemm/panel_kernels.h"

#include <algorithm>
#include <array>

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
  // Not const: GCC would then keep the sums in memory.
  auto sums = gemm_inner_loop<Element, kRows, kVectors, kFetchedWords>(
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
    constexpr hn::Rebind<std::uint16_t, hn::ScalableTag<Word>> kPlaces;
    const std::size_t most = rows.count * product.depth / 4;
    if (rows.count >= starts_.size() || most + product.depth + kLanes > places_.size())
      return false;
    std::size_t count = 0;
    for (std::size_t row = 0; row < rows.count; ++row) {
      starts_[row] = static_cast<std::uint16_t>(count);
      const Word* words = words_of_row(product, rows.begin + row);
      for (std::size_t place = 0; place < product.depth; place += kLanes) {
        const Words some = place + kLanes <= product.depth
                               ? hn::LoadU(kWords, words + place)
                               : hn::LoadN(kWords, words + place, product.depth - place);
        const auto is_set = hn::Ne(some, hn::Zero(kWords));
        hn::StoreU(hn::TruncateTo(kPlaces, hn::Compress(hn::Iota(kWords, place), is_set)), kPlaces,
                   places_.data() + count);
        count += hn::CountTrue(kWords, is_set);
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
HWY_EXPORT(multiply_range);
HWY_EXPORT(apply_epilogue_to_row);

PanelFormat panel_format() {
  return HWY_DYNAMIC_DISPATCH(format_of_panels)();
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
