#pragma once

#include <c10/core/ScalarType.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

// The scratch sizes and limits of a back end's ops. The models' memory formulas ask for these, so
// they need not know which back end runs.
namespace onmt::ops {

struct AttentionShape {
  std::size_t longest = 0;  // The most keys of any sentence.
  std::size_t head_width = 0;
  std::size_t relative_positions = 0;  // The rows of their table, or 0.
  std::size_t position_biases = 0;     // The numbers in their table, or 0.
  std::size_t threads = 1;
  std::size_t padded_heads = 0;  // Sentences times heads if they are padded, and else 0.
  std::size_t window = 0;
};

struct LossShape {
  std::size_t rows = 0;
  std::size_t width = 0;
  std::size_t vocabulary = 0;
  std::size_t threads = 1;
  bool widens = false;  // The weight is narrow, and needs widening.
};

// Each field describes the ops that are named above it. An op that falls back to the reference
// brings the reference's fields with it.
struct Footprint {
  // linear, StepLinear
  // Callers should round their number of rows up to a multiple of this.
  std::size_t (*row_multiple)(c10::ScalarType compute_type) = nullptr;
  // A weight's gradient is made in the compute type, and copied to fp32, before it is added.
  bool copies_weight_gradients = false;
  // Optional: the larger of the two copies that a StepLinear keeps of a weight.
  std::size_t (*kept_weight_bytes)(std::size_t outputs, std::size_t inputs,
                                   c10::ScalarType compute_type) = nullptr;
  // Launching an op costs so much that the batches of a step should go through the model together.
  bool joins_batches = false;

  // embed, feed_forward, activate, layer_norm, drop_out, add_residual, add_and_normalize
  // The backward pass keeps dropout's mask and result and a norm's statistics, where it could
  // compute them again.
  bool stores_masks = false;
  bool stores_statistics = false;  // It keeps at least those of norms and of attention's softmax.

  // activate
  bool keeps_gate = false;  // A gated activation also keeps function(input).

  // attention, self_attention
  std::uint64_t most_pairs = UINT64_MAX;  // The most sentences that one call takes.
  // If not 0, sentences are padded to the longest and heads to a multiple of this, and relative
  // positions take whole matrices of scores.
  std::uint64_t padded_head_multiple = 0;
  // Even so, nothing is padded up to these sizes, except for relative positions or a window.
  std::size_t longest_unpadded = 0;
  std::size_t widest_unpadded_head = 0;
  // The working space of all threads, beside the inputs, results and padded copies.
  std::size_t (*attention_bytes)(const AttentionShape& shape) = nullptr;

  // output_loss
  std::size_t loss_chunk_rows = 0;
  std::size_t (*loss_chunk_bytes)(const LossShape& chunk, c10::ScalarType compute_type,
                                  bool trains) = nullptr;
  bool widens_loss_in_slices = false;  // It takes a narrow weight as it is; see LossShape.
  std::uint64_t loss_vectors = 0;      // Indices, masks and the like, each of one float per row.

  // twin_output_loss
  std::size_t twin_logit_copies = 0;  // Matrices of the logits' shape in fp32, beside the logits.

  // lstm_step, gru_step
  // A cell keeps 7 (LSTM) or 6 (GRU) separate matrices of the state's size. Otherwise it keeps one
  // matrix of four gates and one of its new state.
  bool keeps_gates_apart = false;

  // ssru
  bool pads_ssru = false;  // It pads the sentences, and keeps several copies of them in fp32.

  // SourceAttention
  // Keys and values are padded to the longest sentence, and each step keeps its probabilities.
  bool pads_source = false;

  [[nodiscard]] bool pads(const AttentionShape& shape) const {
    return padded_head_multiple != 0 &&
           (shape.longest > longest_unpadded || shape.head_width > widest_unpadded_head ||
            shape.relative_positions > 0 || (shape.window > 0 && shape.longest > shape.window));
  }

  // The logits and their gradient, for a loss over any number of rows.
  [[nodiscard]] std::size_t loss_bytes(LossShape shape, c10::ScalarType compute_type,
                                       bool trains) const {
    shape.rows = std::min(shape.rows, loss_chunk_rows);
    const std::size_t whole_weight =
        shape.widens && !widens_loss_in_slices ? shape.vocabulary * shape.width : 0;
    return loss_chunk_bytes(shape, compute_type, trains) +
           (whole_weight * c10::elementSize(compute_type));
  }

  // The same for twin_output_loss, where `shape.rows` counts both twins.
  [[nodiscard]] std::size_t twin_loss_bytes(const LossShape& shape,
                                            c10::ScalarType compute_type) const {
    const std::size_t element = c10::elementSize(compute_type);
    const std::size_t rows = 2 * twin_chunk_tokens(shape.rows / 2, compute_type);
    return (rows * shape.vocabulary * (element + (twin_logit_copies * sizeof(float)))) +
           (3 * rows * shape.width * element) +
           (shape.widens ? shape.vocabulary * shape.width * element : 0);
  }
  // How many of so many tokens a chunk of that op has room for, filler included.
  [[nodiscard]] std::size_t twin_chunk_tokens(std::size_t tokens,
                                              c10::ScalarType compute_type) const {
    const std::size_t multiple = row_multiple(compute_type);
    return std::min((tokens + multiple - 1) / multiple * multiple, loss_chunk_rows / 2);
  }
};

}  // namespace onmt::ops
