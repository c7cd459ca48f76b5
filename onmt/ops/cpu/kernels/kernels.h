#pragma once

#include <cstdint>
#include <span>

#include "onmt/ops/base/types.h"
#include "onmt/ops/cpu/kernels/matrix.h"

// The CPU back end's SIMD kernels, apart from those in row_kernels.h, which the gemm uses too. Each
// chooses its instruction set at run time, and shares its work among the threads.
namespace onmt::ops::cpu {

// elementwise_kernels.cpp: activations, rotary positions, embeddings and the optimizer's update.

// dropout(function(input) * up_projection).
struct ActivationInputs {
  Matrix input;
  Matrix up_projection;  // Optional.
  Smooth function = Smooth::gelu;
  Dropout dropout;
};

void activate_rows(const Matrix& output, const ActivationInputs& activation);
void activate_rows_backward(const Matrix& input_gradient, const Matrix& up_projection_gradient,
                            const Matrix& output_gradient, const ActivationInputs& activation);

// As ops::rotate, with a column from each half of a head in each pair.
struct RotationInputs {
  Matrix input;
  Matrix sines, cosines;  // [rows, pairs]
  std::size_t heads = 0;  // So many of the first heads are rotated.
  std::size_t head_width = 0;
  float direction = 1;  // With -1 it is the inverse rotation, which is also the gradient.
};
void rotate_rows(const Matrix& output, const RotationInputs& rotation);

struct Lookup {
  std::span<const std::int32_t> ids;  // One per row.
  float scale = 1;
  Dropout dropout;
};

// output[r] = dropout(scale * table[ids[r]] + position_table[positions[r]]). The position table is
// optional.
void embed_rows(const Matrix& output, const Matrix& table, const Lookup& lookup,
                const Matrix& position_table, std::span<const std::int32_t> positions);

// Adds each row's gradient to the table's row for its id, in the same order on any number of
// threads.
void add_embedding_gradients(const Matrix& table_gradient, const Matrix& output_gradient,
                             const Lookup& lookup);

// `values` is one row. The terms are added in the same order on any number of threads.
double sum_squares(const Matrix& values);

// Each is one row of the same length; all but `compute_weight` are fp32.
struct AdamBuffers {
  Matrix value;
  Matrix compute_weight;  // Optional: receives a copy of the new value.
  Matrix gradient;
  Matrix mean;
  Matrix mean_square;
};

// Updates the values and moments, and zeroes the gradients, in one pass. The threads share the
// elements of all parameters at once, so they do not wait for each other after each small one.
void apply_adam(std::span<const AdamBuffers> all, const AdamFactors& factors);

// attention_kernels.cpp: attention for many short sequences. Each head of a group's keys is one
// task, worked in fp32 through blocks of queries, so scratch memory is linear in length. The
// backward pass recomputes the probabilities. Filler rows are not written.

inline constexpr std::size_t kQueriesPerBlock = 48;

// The most scratch memory that one thread takes for groups of up to `keys` keys.
std::size_t attention_scratch_bytes(std::size_t keys, std::size_t head_width,
                                    std::size_t relative_positions, std::size_t position_biases);

// The gradient of the relative positions comes as this many flat rows, to be summed. Fixed parts
// keep the total the same on any number of threads.
inline constexpr std::int64_t kPositionParts = 32;

struct QueryKeyValue {
  Matrix query;               // [queries, width]
  Matrix key;                 // [keys, key width]
  Matrix value;               // [keys, key width]
  Matrix relative_positions;  // [2k + 1, head width] or [buckets, heads]; optional.
};

void attend(const Matrix& output, const QueryKeyValue& inputs, const AttentionLayout& layout,
            const Dropout& dropout);

void attend_backward(const QueryKeyValue& gradients, const Matrix& output_gradient,
                     const QueryKeyValue& inputs, const AttentionLayout& layout,
                     const Dropout& dropout);

// decoding_kernels.cpp: attention through the cache, and the choice of the best
// tokens. They allocate nothing, unless a sentence or a beam is very large.

// As ops::store_in_cache.
void store_rows(const Matrix& cache, std::span<const std::int32_t> rows, const Matrix& input);

// Attention with a few queries in each group. Keys and values are read in place from the cache.
void attend_cached(const Matrix& output, const QueryKeyValue& inputs, const CachedLayout& layout);

// Scores are read in blocks of this many columns.
inline constexpr std::size_t kBlockColumns = 256;
// The floats in which a row's running softmax is carried from one slice to the next.
inline constexpr std::int64_t kCarriedFloats = 32;

// A range of columns of all rows' scores. Slices come from first to last.
struct ScoreSlice {
  Matrix scores;
  std::size_t first_token = 0;  // Only the first slice has 0.
  // Optional: the token of each column, if they do not count up from first_token.
  const std::int32_t* tokens = nullptr;
  bool is_last = true;
  bool are_normalized = false;
  Matrix carried;  // [rows, kCarriedFloats], unless this is the only slice.
};

// As ops::best_tokens, in one pass over each row; among equal scores the earlier comes first.
// `best` must be empty before the first slice.
void find_best_tokens(const ScoreSlice& slice, std::span<const TokenRule> rules,
                      std::span<ScoredToken> best);

// recurrent_kernels.cpp: for one step of an RNN, the element-wise part of its cells, and its
// attention to the source. onmt/ops/ops.h describes the shapes.

struct CellInputs {
  Matrix from_input;
  Matrix from_state;
};

// What the backward pass needs of a step.
struct CellMemory {
  // [rows, 4 * width], written by the forward pass: the gates after their nonlinearity. A GRU's
  // fourth part is the candidate's share of `from_state`.
  Matrix gates;
  Matrix earlier;  // An LSTM's cell, or a GRU's hidden state, before the step.
};

struct LstmState {
  Matrix hidden;
  Matrix cell;
};

void lstm_forward(const LstmState& next, const CellInputs& inputs, const CellMemory& memory);
// Both inputs have the same gradient, `input_gradient`, which may overwrite `memory.gates`.
void lstm_backward(const Matrix& input_gradient, const Matrix& earlier_gradient,
                   const LstmState& next_gradient, const CellMemory& memory);

void gru_forward(const Matrix& next, const CellInputs& inputs, const CellMemory& memory);
void gru_backward(const CellInputs& input_gradients, const Matrix& earlier_gradient,
                  const Matrix& next_gradient, const CellMemory& memory);

// As ops::ssru. The forward pass writes `cells`, [rows, width] in fp32, and the backward pass reads
// them. Neither writes filler rows.
struct SsruInputs {
  Matrix projected;
  Matrix cells;
  std::span<const AttentionGroup> sentences;
};
void ssru_forward(const Matrix& output, const SsruInputs& inputs);
void ssru_backward(const Matrix& projected_gradient, const Matrix& output_gradient,
                   const SsruInputs& inputs);
// As ops::cached_ssru.
void ssru_step(const Matrix& output, const Matrix& projected, const Matrix& cache,
               std::span<const std::int32_t> previous_rows, std::span<const std::int32_t> rows);

struct SourceQueries {
  Matrix queries;
  Matrix keys;
  Matrix values;
  Matrix score_weight;               // One row; optional.
  std::span<const RowRange> ranges;  // The keys of each query.
};

void attend_to_source(const Matrix& context, const SourceQueries& inputs);

// Recomputes the probabilities. Writes the queries' gradient, and each query's part of the score
// weight's gradient as a row. Adds to the gradients of the keys and values, so the ranges must not
// overlap.
void attend_to_source_backward(const SourceQueries& gradients, const Matrix& context_gradient,
                               const SourceQueries& inputs);

}  // namespace onmt::ops::cpu
