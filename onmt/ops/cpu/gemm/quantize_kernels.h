#pragma once

#include <cstdint>

#include "onmt/ops/cpu/kernels/matrix.h"

// Rounds the inputs and weights of decoding's gemm (panel_kernels.h) to 8 or 4 bits.
namespace onmt::ops::cpu {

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

}  // namespace onmt::ops::cpu
