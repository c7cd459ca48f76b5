#pragma once

#include <cstdint>
#include <span>

#include "onmt/ops/cpu/gemm/quantize_kernels.h"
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
