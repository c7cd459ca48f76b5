#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <variant>

#include "onmt/ops/base/types.h"
#include "onmt/ops/cuda/kernels/matrix.h"

// The arguments of each CUDA kernel, and what it computes. The kernels' bodies are in the .cuh
// files beside this one. It includes neither CUDA's headers nor LibTorch's, so the host code, nvcc
// and the tests' emulation all read it.
//
// A kernel runs as blocks() blocks of kThreads threads, and computes in fp32 whatever the stored
// types. A matrix that does not exist leaves out the part of the work that it stands for.
namespace onmt::ops::cuda {

inline constexpr int kWarp = 32;

constexpr std::int64_t parts_in(std::int64_t count, std::int64_t size) {
  return (count + size - 1) / size;
}

// The blocks of a kernel in which a thread takes four neighbouring columns of one row.
constexpr std::int64_t blocks_by_quads(const Matrix& matrix, int threads) {
  return parts_in(matrix.rows * parts_in(matrix.columns, 4), threads);
}

// A Dropout, with its keys on the device. Without keys it drops nothing.
struct Mask {
  const std::uint32_t* row_keys = nullptr;
  std::uint32_t site = 0;
  std::uint32_t threshold = 0;
  float kept_scale = 1;
};

// Rows.

// output = residual + dropout(relu(input)), or with a gate, gate > 0 ? gate_scale * input : 0.
// The output may be the input.
struct Transform {
  static constexpr std::string_view kName = "transform";
  static constexpr int kThreads = 256;
  Matrix output, input, residual, gate;
  float gate_scale = 1;
  bool relu = false;
  Mask mask;

  [[nodiscard]] constexpr std::int64_t blocks() const { return blocks_by_quads(output, kThreads); }
};

// rows[i] = dropout(scale * tokens[ids[i]] + position_table[positions[i]]).
struct Embed {
  static constexpr std::string_view kName = "embed";
  static constexpr int kThreads = 256;
  Matrix rows, tokens, position_table;
  const std::int32_t* ids = nullptr;
  const std::int32_t* positions = nullptr;
  float scale = 1;
  Mask mask;

  [[nodiscard]] constexpr std::int64_t blocks() const { return blocks_by_quads(rows, kThreads); }
};

// Here `rows` and `tokens` are gradients, and the first is added to the second.
struct EmbedBackward : Embed {
  static constexpr std::string_view kName = "embed backward";
};

// output = dropout(function(input) * up_projection).
struct Activate {
  static constexpr std::string_view kName = "activate";
  static constexpr int kThreads = 256;
  Matrix output, input, up_projection;
  Smooth function = Smooth::gelu;
  Mask mask;

  [[nodiscard]] constexpr std::int64_t blocks() const { return blocks_by_quads(input, kThreads); }
};

// Here `output` is the output's gradient.
struct ActivateBackward : Activate {
  static constexpr std::string_view kName = "activate backward";
  Matrix input_gradient, up_gradient;
};

// ops::rotate, from `input` to `output`. A direction of -1 gives the inverse.
struct Rotate {
  static constexpr std::string_view kName = "rotate";
  static constexpr int kThreads = 256;
  Matrix output, input, sines, cosines;
  int head_width = 0;
  int heads = 0;  // So many of the first are rotated.
  bool interleaves = false;
  float direction = 1;

  [[nodiscard]] constexpr std::int64_t blocks() const { return blocks_by_quads(input, kThreads); }
};

// Adds each column's sum to `sums`.
struct ColumnSums {
  static constexpr std::string_view kName = "column sums";
  static constexpr int kThreads = 256;
  static constexpr int kRows = 64;  // A block sums a tile of this size.
  static constexpr int kColumns = 4 * kWarp;
  float* sums = nullptr;
  Matrix input;

  [[nodiscard]] constexpr std::int64_t blocks() const {
    return parts_in(input.rows, kRows) * parts_in(input.columns, kColumns);
  }
};

// Norms. A warp takes a row.

// sum = stream + dropout(branch), and output = norm(sum). Without a branch, `sum` is the input.
struct Normalize {
  static constexpr std::string_view kName = "normalize";
  static constexpr int kThreads = 256;
  Matrix output, sum, stream, branch;
  Matrix gain, bias;  // One row each. Without a bias it is RMS norm.
  Matrix statistics;  // [rows, 2]: gets the mean and the inverse deviation.
  float epsilon = 0;
  Mask mask;

  [[nodiscard]] constexpr std::int64_t blocks() const {
    return parts_in(sum.rows, kThreads / kWarp);
  }
};

// stream_gradient = sum_gradient + what the norm passes back, and branch_gradient is its dropout.
struct NormalizeBackward {
  static constexpr std::string_view kName = "normalize backward";
  static constexpr int kThreads = 256;
  Matrix stream_gradient, branch_gradient;
  float* gain_gradient = nullptr;  // These two are added to.
  float* bias_gradient = nullptr;
  Matrix output_gradient, sum_gradient, sum, gain, statistics;
  bool centres = true;
  Mask mask;

  [[nodiscard]] constexpr std::int64_t blocks() const {
    return parts_in(sum.rows, kThreads / kWarp);
  }
};

// Attention.

struct QueryKeyValue {
  Matrix query, key, value;
};

// What is added to a score for the distance from its query to its key.
struct PositionBiases {
  Matrix table;                           // [buckets, heads], fp32; optional.
  const std::int32_t* buckets = nullptr;  // For each distance from -farthest to farthest.
  int farthest = 0;
};

// ops::attention, with a block for each head of each group. One more for each head zeroes the
// filler rows.
struct Attend {
  static constexpr std::string_view kName = "attend";
  static constexpr int kThreads = 128;
  static constexpr int kWidestHead = 64;
  Matrix output;
  Matrix log_totals;  // [queries, heads]: the logarithm of each softmax's denominator.
  QueryKeyValue inputs;
  const std::int32_t* groups = nullptr;  // For each: first query, queries, first key, keys.
  int group_count = 0;
  int heads = 1;
  bool is_causal = false;
  float scale = 1;
  PositionBiases biases;
  Mask mask;

  [[nodiscard]] constexpr std::int64_t blocks() const {
    return std::int64_t{group_count + 1} * heads;
  }
};

// Here `output` and `log_totals` are read.
struct AttendBackward : Attend {
  static constexpr std::string_view kName = "attend backward";
  Matrix output_gradient;
  QueryKeyValue gradients;
  Matrix bias_gradient;  // Is added to; optional.
};

// Attend in 16 bits and without biases, with a warp for each strip of kRows rows of each head. The
// rows of all heads are aligned to 16 bytes.
struct AttendOnTensorCores : Attend {
  static constexpr std::string_view kName = "attend on tensor cores";
  static constexpr int kRows = 16;
  int query_strips = 1;  // The most that a group has.
  int key_strips = 1;

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): a launch knows the exact type.
  [[nodiscard]] constexpr std::int64_t blocks() const {
    return parts_in(Attend::blocks() * query_strips, kThreads / kWarp);
  }
};

struct AttendOnTensorCoresBackward : AttendOnTensorCores {
  static constexpr std::string_view kName = "attend on tensor cores backward";
  Matrix output_gradient;
  QueryKeyValue gradients;

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): a launch knows the exact type.
  [[nodiscard]] constexpr std::int64_t blocks() const {
    return parts_in(Attend::blocks() * (query_strips + key_strips), kThreads / kWarp);
  }
};

// Decoding.

// cache[rows[i]] = input[i].
struct StoreRows {
  static constexpr std::string_view kName = "store rows";
  static constexpr int kThreads = 256;
  Matrix cache, input;
  const std::int32_t* rows = nullptr;

  [[nodiscard]] constexpr std::int64_t blocks() const { return blocks_by_quads(input, kThreads); }
};

// ops::cached_attention, with a warp for each head of each query.
struct AttendCached {
  static constexpr std::string_view kName = "attend cached";
  static constexpr int kThreads = 128;
  static constexpr int kWidestHead = 4 * kWarp;
  Matrix output;
  QueryKeyValue inputs;
  // For each query, where its rows of the cache begin and end in this same list; then those rows.
  const std::int32_t* keys = nullptr;
  int heads = 1;
  int heads_per_key = 1;
  float scale = 1;
  PositionBiases biases;

  [[nodiscard]] constexpr std::int64_t blocks() const {
    return parts_in(std::int64_t{output.rows} * heads, kThreads / kWarp);
  }
};

// The scores of next tokens, with a block for each row.
struct TokenScores {
  Matrix scores;
  Matrix bias;  // One row, which is added to each.
  bool are_normalized = false;
  // For each row, its forced token, and where its banned tokens begin and end in this same list;
  // then those tokens.
  const std::int32_t* rules = nullptr;

  [[nodiscard]] constexpr std::int64_t blocks() const { return scores.rows; }
};

// ops::best_tokens. It writes all places of `best`, [rows, places].
struct BestTokens : TokenScores {
  static constexpr std::string_view kName = "best tokens";
  static constexpr int kThreads = 512;
  ScoredToken* best = nullptr;
  int places = 1;
};

// ops::sample_tokens.
struct SampleTokens : TokenScores {
  static constexpr std::string_view kName = "sample tokens";
  static constexpr int kThreads = 256;
  ScoredToken* drawn = nullptr;
  Matrix weights;  // Working space of the scores' shape, in fp32.
  const float* uniforms = nullptr;
  int top_k = 0;
  float top_p = 1;
  float temperature = 1;
};

// Recurrent cells. `gates` is [rows, 4 * width] in fp32, and carries the activated gates from the
// forward pass to the backward pass. A GRU's fourth part is the state's share of the candidate.

struct Cell {
  static constexpr int kThreads = 256;
  Matrix hidden, cell;            // The new state, or in the backward pass its gradient.
  Matrix from_input, from_state;  // In the backward pass these get their gradients.
  Matrix gates;
  Matrix earlier;           // An LSTM's cell or a GRU's hidden state.
  Matrix earlier_gradient;  // For the backward pass.

  [[nodiscard]] constexpr std::int64_t blocks() const {
    return parts_in(std::int64_t{earlier.rows} * earlier.columns, kThreads);
  }
};
struct LstmCell : Cell {
  static constexpr std::string_view kName = "LSTM cell";
};
struct LstmCellBackward : Cell {
  static constexpr std::string_view kName = "LSTM cell backward";
};
struct GruCell : Cell {
  static constexpr std::string_view kName = "GRU cell";
};
struct GruCellBackward : Cell {
  static constexpr std::string_view kName = "GRU cell backward";
};

// ops::ssru. A thread takes one column of one group from end to end, and one more group zeroes the
// filler rows.
struct Ssru {
  static constexpr std::string_view kName = "SSRU";
  static constexpr int kThreads = 128;
  Matrix output, projected;
  Matrix cells;                          // [rows, width], fp32.
  const std::int32_t* groups = nullptr;  // As in Attend.
  int group_count = 0;

  [[nodiscard]] constexpr std::int64_t blocks() const {
    return parts_in(std::int64_t{group_count + 1} * cells.columns, kThreads);
  }
};

// Here `output` is the output's gradient, and `cells` is read.
struct SsruBackward : Ssru {
  static constexpr std::string_view kName = "SSRU backward";
  Matrix projected_gradient;
};

// Training.

// The cross-entropy of logits + bias, with a block for each row. If it differentiates, the logits
// are replaced by their gradient.
struct CrossEntropy {
  static constexpr std::string_view kName = "cross-entropy";
  static constexpr int kThreads = 512;
  Matrix logits, bias;
  const std::int32_t* targets = nullptr;
  double* totals = nullptr;  // Adds the negative log-likelihood, and the number that are correct.
  bool differentiates = false;
  float label_smoothing = 0;
  float scale = 1;

  [[nodiscard]] constexpr std::int64_t blocks() const { return logits.rows; }
};

// Clipping, Adam, the copy in the compute type and the zeroing of gradients, for many parameters.
struct Adam {
  static constexpr std::string_view kName = "Adam";
  static constexpr int kThreads = 256;
  static constexpr int kBlockElements = 16 * kThreads;
  // A kernel's arguments must fit in 4 KiB.
  static constexpr std::size_t kMostTensors = 64;

  struct Tensor {
    float* value = nullptr;
    float* gradient = nullptr;
    float* mean = nullptr;
    float* mean_square = nullptr;
    void* compute_weight = nullptr;  // Null if it is `value`.
    std::int64_t elements = 0;
    std::int32_t end_block = 0;  // Its blocks follow those of the tensor before it.
    Type compute_type = Type::fp32;
  };
  std::array<Tensor, kMostTensors> tensors{};
  std::size_t count = 0;
  AdamFactors factors;

  [[nodiscard]] constexpr std::int64_t blocks() const {
    return count == 0 ? 0 : tensors[count - 1].end_block;
  }
};

using Kernel = std::variant<Transform, Embed, EmbedBackward, Activate, ActivateBackward, Rotate,
                            ColumnSums, Normalize, NormalizeBackward, Attend, AttendBackward,
                            AttendOnTensorCores, AttendOnTensorCoresBackward, StoreRows,
                            AttendCached, BestTokens, SampleTokens, LstmCell, LstmCellBackward,
                            GruCell, GruCellBackward, Ssru, SsruBackward, CrossEntropy, Adam>;

}  // namespace onmt::ops::cuda
