#pragma once

#include <cstdint>
#include <span>

#include "onmt/ops/cpu/kernels/matrix.h"

// The gemm of decoding, whose weight is packed once. Its input has few rows, and their number
// changes at each step. A row's result does not depend on the other rows.
//
// The weight, [out, in], is cut into panels of `width` outputs, the last filled with zeros.
// A panel is [depth, width] words, where a word is one fp32 weight or four in int8.
namespace onmt::ops::cpu {

struct PanelFormat {
  std::size_t width = 0;
  bool has_vnni = false;
};

// The format for this processor.
PanelFormat panel_format();

// input[row][column] is about lowest + step * its byte.
struct RowScale {
  float lowest = 0;
  float step = 0;
};

// Bytes up to this keep the sum of two products with int8 weights within 16 bits, which is all that
// processors without VNNI have for it.
inline constexpr float kSevenBits = 127;
inline constexpr float kEightBits = 255;

inline constexpr std::size_t kMixedColumns = 64;

// What is done to a row of the input or of the weight before it is rounded, in this order.
struct ColumnChange {
  const float* factors = nullptr;  // Optional: one for each column.
  // Each whole block of kMixedColumns is multiplied by an orthogonal Hadamard matrix, as in QuaRot
  // (Ashkboos et al., 2024). Done on both sides, that changes no product, but it spreads a large
  // value over its block, so that the row's range is up to eight times smaller.
  bool mixes = false;
};

// Writes each row of `input` as bytes from 0 to `largest`, `stride` apart with zeros in the gap.
void quantize_rows(std::uint8_t* bytes, std::size_t stride, RowScale* scales, const Matrix& input,
                   ColumnChange change, float largest);

// Writes each row of `weight` in int8, its largest magnitude as 127, and what PanelEpilogue needs
// of it.
void quantize_weights(std::int8_t* bytes, float* steps, float* sums, const Matrix& weight,
                      ColumnChange change);

// Weights in 4 bits have two levels, so that the int8 kernel multiplies them: an output's weights
// are scaled to int8 as above, and each group of them is then lowest + step * a number up to 15, in
// whole numbers. In a panel, a group is kNibbleWords words for each output. All but the last hold
// eight weights each: the low halves of the bytes are one int8 word, and the high halves the next.
// The last holds the step in its low 16 bits, and the lowest in the byte above them.
inline constexpr std::size_t kGroupWeights = 32;
inline constexpr std::size_t kNibbleWords = 5;

// Packs one output's int8 weights into groups, filling the last with zeros. Returns the sum of the
// weights as they will be unpacked.
std::int64_t pack_nibbles(std::uint32_t* groups, const std::int8_t* weights, std::size_t count);

// What turns sums into results. The arrays of the weight have an element for each output, and are
// filled up to whole panels.
struct PanelEpilogue {
  // For int8, else null.
  const RowScale* rows = nullptr;
  const float* weight_steps = nullptr;
  const float* weight_sums = nullptr;  // The sums of each output's dequantized weights.

  Row bias;  // Optional, and not filled up.
  bool relu = false;
};

struct PanelGemm {
  const void* input = nullptr;  // [rows, depth] words.
  Matrix panels;                // One in each row. Any past the result's end are prefetched.
  std::size_t depth = 0;
  PanelEpilogue epilogue;
  bool has_nibbles = false;  // The panels are in 4 bits.

  // The product for the outputs from this one on, which starts a panel.
  [[nodiscard]] PanelGemm from(std::size_t output) const;
};

// output: [rows, out], fp32.
void panel_gemm(const Matrix& output, const PanelGemm& product);

// listed_kernels.cpp: the product for a few scattered outputs, on the calling thread. Column i of
// `output` is that for outputs[i], and its rows are the product's from `first_row` on. `words` is
// the weight as [out, depth], in place of the panels. In int8 the results equal panel_gemm's.
void listed_gemm(const Matrix& output, const PanelGemm& product, std::size_t first_row,
                 const std::uint32_t* words, std::span<const std::int32_t> outputs);

// Applies the epilogue in place to a product of oneDNN's. In int8 the matrix holds int32 sums
// before.
void apply_epilogue(const Matrix& output, const PanelEpilogue& epilogue);

}  // namespace onmt::ops::cpu
