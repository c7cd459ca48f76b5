#pragma once

#include <ATen/core/Tensor.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "onmt/ops/base/backend.h"
#include "onmt/ops/base/record.h"
#include "onmt/ops/dispatch.h"
#include "onmt/ops/narrow_weights.h"

// The ops that models, the search and the optimizers call. Each runs on the back end that
// dispatch.h chooses for its input. A matrix has one token in each row. The "compute type" is that
// of a layer's matrix products: fp32, bf16 or fp16.
//
// An op returns the gradients of its inputs through autograd, and adds those of its parameters
// straight into Parameter::gradient. No op waits for the device unless it says so.
namespace onmt::ops {

// Layers.

// Callers should round their number of rows up to a multiple of this: oneDNN generates code for
// each new shape of a bf16 product, and a GPU's tensor cores work in tiles.
inline std::size_t preferred_row_multiple(at::Device device, at::ScalarType compute_type) {
  return choose_backend(device, compute_type).footprint.row_multiple(compute_type);
}

// dropout(token_scale * tokens[ids] + tables.positions[positions]): [rows, width], fp32.
inline at::Tensor embed(const std::vector<std::int32_t>& ids,
                        const std::vector<std::int32_t>& positions, const EmbeddingTables& tables,
                        const Dropout& dropout) {
  if (tables.tokens->storage() == Storage::narrow)
    return embed_narrow(ids, positions, tables, dropout);
  return backend_of(tables.tokens->value).embed(ids, positions, tables, dropout);
}

// input: [rows, in]. Returns [rows, out] in the layer's compute type.
inline at::Tensor linear(const at::Tensor& input, const Linear& layer) {
  if (layer.weight->needs_widening()) return linear_narrow(input, layer);
  return backend_of(input).linear(input, layer);
}

// outer(dropout(relu(inner(input)))), in the layers' compute type. Neither needs widening.
inline at::Tensor feed_forward(const at::Tensor& input, const Linear& inner, const Linear& outer,
                               const Dropout& dropout) {
  return backend_of(input).feed_forward(input, inner, outer, dropout);
}

// dropout(function(input) * up_projection), where `up_projection` is undefined unless the layer is
// gated. Both are [rows, width], of one type, as is the result.
inline at::Tensor activate(const at::Tensor& input, const at::Tensor& up_projection,
                           Smooth function, const Dropout& dropout) {
  return backend_of(input).activate(input, up_projection, function, dropout);
}

// input: [rows, width], fp32. Computes in fp32 and returns `result_type`. A norm without a bias is
// RMS norm, which does not subtract the mean.
inline at::Tensor layer_norm(const at::Tensor& input, const Norm& norm, double epsilon,
                             at::ScalarType result_type) {
  return backend_of(input).layer_norm(input, norm, epsilon, result_type);
}

// input: [rows, width], fp32.
inline at::Tensor drop_out(const at::Tensor& input, const Dropout& dropout) {
  return dropout.is_active() ? backend_of(input).drop_out(input, dropout) : input;
}

// stream + dropout(branch). Both are [rows, width]; the stream and the result are fp32.
inline at::Tensor add_residual(const at::Tensor& stream, const at::Tensor& branch,
                               const Dropout& dropout) {
  return backend_of(stream).add_residual(stream, branch, dropout);
}

// add_residual, and then layer_norm of its result. A GPU does both in one pass.
inline Normalized add_and_normalize(const at::Tensor& stream, const at::Tensor& branch,
                                    const Dropout& dropout, const Norm& norm, double epsilon,
                                    at::ScalarType result_type) {
  return backend_of(stream).add_and_normalize(stream, branch, dropout, norm, epsilon, result_type);
}

// Scaled dot-product attention, with dropout on the probabilities, keyed by the query's row. Heads
// are contiguous slices of the width. The result is [queries, width], in the inputs' type.
//
// `relative_positions` is a table of [2k + 1, head width]. Its row k + clamp(j - i, -k, k) is added
// to key j and value j for the query at position i. A group's last query is at its last key.
// If the layout has buckets, the table is instead [buckets, heads], and the entry for the bucket of
// j - i is added to the score after scaling.

// query: [queries, width]. key_value: [keys, 2 * width], keys and values side by side.
inline at::Tensor attention(const at::Tensor& query, const at::Tensor& key_value,
                            const AttentionLayout& layout, const Dropout& dropout,
                            const Parameter* relative_positions = nullptr) {
  return backend_of(query).attention(query, key_value, layout, dropout, relative_positions);
}

// query_key_value: [rows, width + 2 * key width], where the key width is the width over the
// layout's heads_per_key. Its gradient comes back as one matrix. Of the two ops, only this one
// takes shared heads and a window.
inline at::Tensor self_attention(const at::Tensor& query_key_value, const AttentionLayout& layout,
                                 const Dropout& dropout,
                                 const Parameter* relative_positions = nullptr) {
  return backend_of(query_key_value)
      .self_attention(query_key_value, layout, dropout, relative_positions);
}

// query_key_value is as above. Returns a copy with the queries and keys rotated.
inline at::Tensor rotate(const at::Tensor& query_key_value, const Rotation& rotation) {
  return backend_of(query_key_value).rotate(query_key_value, rotation);
}

// Decoding, without gradients. Keys and values lie side by side in any rows of a `cache`,
// [capacity, 2 * key width], so hypotheses share them and nothing moves when a beam is reordered.
// On the CPU back end, a bf16 cache may serve fp32 queries.

// cache[rows[i]] = the last 2 * key width columns of key_value[i].
inline void store_in_cache(const at::Tensor& cache, std::span<const std::int32_t> rows,
                           const at::Tensor& key_value) {
  backend_of(cache).store_in_cache(cache, rows, key_value);
}

// The queries are the first `width` columns of `query`. With relative positions, a group has one
// query, which is at its last key. A group sees all its keys, whatever the layout's window.
inline at::Tensor cached_attention(const at::Tensor& query, const at::Tensor& cache,
                                   const CachedLayout& layout,
                                   const Parameter* relative_positions = nullptr) {
  return backend_of(query).cached_attention(query, cache, layout, relative_positions);
}

// The mean probabilities of `heads` heads from `first_head` on: [queries, most keys of a group],
// fp32, with zeros after a group's keys.
inline at::Tensor cached_attention_weights(const at::Tensor& query, const at::Tensor& cache,
                                           const CachedLayout& layout, std::int64_t heads,
                                           std::int64_t first_head = 0) {
  return backend_of(query).cached_attention_weights(query, cache, layout, heads, first_head);
}

// Log-softmax and top-k together. scores: [rows, vocabulary], logits, or with `are_normalized`
// log-probabilities. There is a rule for each row, and `best` has equally many places for each,
// which are filled best first. Banned tokens keep their share of the probability. It waits for the
// device, and copies only the best to the host.
inline void best_tokens(const at::Tensor& scores, bool are_normalized,
                        std::span<const TokenRule> rules, std::span<ScoredToken> best) {
  std::ranges::fill(best, ScoredToken{});
  backend_of(scores).best_tokens(scores, are_normalized, rules, best);
}

// The same for the logits linear(hidden, layer), which then need not leave the processor's cache.
inline void best_tokens(const at::Tensor& hidden, const Linear& layer,
                        std::span<const TokenRule> rules, std::span<ScoredToken> best) {
  if (layer.weight->needs_widening()) {
    best_tokens(linear(hidden, layer), /*are_normalized=*/false, rules, best);
    return;
  }
  std::ranges::fill(best, ScoredToken{});
  backend_of(hidden).best_output_tokens(hidden, layer, rules, best);
}

// Draws a token for each row of scores, which are as for best_tokens. A row's draw depends only on
// its number in [0, 1) among `uniforms`. `drawn` gets the token's log-probability from before the
// distribution was tempered and cut, or an empty place if no token is possible. It waits for the
// device.
inline void sample_tokens(const at::Tensor& scores, bool are_normalized,
                          std::span<const TokenRule> rules, std::span<const double> uniforms,
                          const Sampling& sampling, std::span<ScoredToken> drawn) {
  backend_of(scores).sample_tokens(scores, are_normalized, rules, uniforms, sampling, drawn);
}

// Recurrent networks. The two classes serve one pass through the model, on one thread, and their
// parameters must outlive them.

// One step of a recurrent layer. `from_input` and `from_state` are the two linear layers' results,
// [rows, gates * width], of one type. The gates are in PyTorch's order: input, forget, candidate
// and output in an LSTM; reset, update and candidate in a GRU.
inline RecurrentState lstm_step(const at::Tensor& from_input, const at::Tensor& from_state,
                                const at::Tensor& cell) {
  return backend_of(cell).lstm_step(from_input, from_state, cell);
}
inline RecurrentState gru_step(const at::Tensor& from_input, const at::Tensor& from_state,
                               const at::Tensor& hidden) {
  return backend_of(hidden).gru_step(from_input, from_state, hidden);
}

// An SSRU over the queries of each of the layout's groups. projected: [rows, 2 * width], a
// candidate x and a gate g side by side. With f = sigmoid(g), a row's cell is f * the cell of the
// row before + (1 - f) * x, starting from 0. Returns ReLU of the cells, [rows, width], in the
// input's type.
inline at::Tensor ssru(const at::Tensor& projected, const AttentionLayout& layout) {
  return backend_of(projected).ssru(projected, layout);
}

// One step of that in decoding. Row i reads the cell before it from the first columns of
// cache[previous_rows[i]], unless that index is negative, and leaves its own in cache[rows[i]].
inline at::Tensor cached_ssru(const at::Tensor& projected, const at::Tensor& cache,
                              std::span<const std::int32_t> previous_rows,
                              std::span<const std::int32_t> rows) {
  return backend_of(projected).cached_ssru(projected, cache, previous_rows, rows);
}

// A linear layer that a recurrence applies to a few rows many times. The weight's gradient is added
// for many steps in one product, instead of being read and written at each step.
class StepLinear {
 public:
  // The backward pass holds back about this many rows of inputs and gradients, and then joins them
  // in a copy.
  static constexpr std::int64_t kGatheredRows = 512;

  // In training with at least this many sentences, a back end may keep a packed copy of the weight:
  // one while this object lives, and one during the steps' backward pass. Smaller micro-batches go
  // without, so the copies do not raise the least memory that a run needs.
  static constexpr std::size_t kFewestForCopies = 8;

  StepLinear(const Linear& layer, std::size_t sentences);

  // Gives the same result as ops::linear.
  [[nodiscard]] at::Tensor operator()(const at::Tensor& input) const;

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
  std::function<at::Tensor(const at::Tensor&)> forward_;
  at::Tensor anchor_;  // An input of every step, so its backward function runs after all of theirs.
};

// A recurrent decoder's attention to the source: one query at a time for each sentence, with no
// heads and no scaling. A key's score is query . key, or with a `score_weight` of shape [1, width],
// score_weight . tanh(query + key).
class SourceAttention {
 public:
  // keys, values: [source rows, width]. The sentences do not overlap.
  SourceAttention(const at::Tensor& keys, const at::Tensor& values,
                  const std::vector<RowRange>& sentences, const Parameter* score_weight)
      : source_(backend_of(keys).attended_source(keys, values, sentences, score_weight)) {}

  // query: [rows, width], fp32, as is the weighted sum of values that it returns. Row i belongs to
  // sentence i, or without gradients to `sentences[i]` if that is given.
  [[nodiscard]] at::Tensor operator()(const at::Tensor& query,
                                      std::span<const std::int32_t> sentences = {}) const {
    return source_->attend(query, sentences);
  }

  // The probabilities behind that sum, without gradients: [rows, longest], with zeros after a
  // sentence's end.
  [[nodiscard]] at::Tensor weights(const at::Tensor& query,
                                   std::span<const std::int32_t> sentences) {
    return source_->weights(query, sentences);
  }

 private:
  std::shared_ptr<AttendedSource> source_;
};

// Training.

// The output layer and the loss together, a chunk of rows at a time, so that no matrix of all rows
// by the vocabulary ever exists. hidden: [rows, width]; targets: an id or kNoTarget per row. With
// an objective it also runs the backward pass, of the layer and of all that made `hidden`. The size
// of a chunk is the back end's unless `chunk_rows` is given.
PendingLoss output_loss(const at::Tensor& hidden, const Linear& layer,
                        std::span<const std::int32_t> targets,
                        const std::optional<Objective>& objective,
                        std::optional<std::int64_t> chunk_rows = std::nullopt);

// The same with R-Drop, always with the backward pass. `hidden` has a row for each target, then
// each one's twin in the same order, and then any filler. A token counts once in the result, with
// the mean of its twins' losses.
PendingLoss twin_output_loss(const at::Tensor& hidden, const Linear& layer,
                             std::span<const std::int32_t> targets, const TwinObjective& objective);

// values: contiguous, fp32. The sum is not finite if an element is not.
inline PendingSum sum_of_squares(const at::Tensor& values) {
  return backend_of(values).sum_of_squares(values);
}

// The updates take at least one parameter, all on one device. They change each one's value and
// compute weight, and leave its gradient at zero.
inline void adam_update(std::span<const Trained> all, const AdamStep& step) {
  backend_of(all[0].parameter->value).adam_update(all, step);
}
// value = kept * value - rate * gradient.
inline void sgd_update(std::span<const Trained> all, double rate, double kept = 1) {
  backend_of(all[0].parameter->value).sgd_update(all, rate, kept);
}

// Applies NewtonSchulz to each matrix, whose Frobenius norm is at most 1. It overwrites all of the
// batch's tensors, and returns the one that holds the results.
inline at::Tensor orthogonalize(const MatrixBatch& batch) {
  return backend_of(batch.matrices).orthogonalize(batch);
}

}  // namespace onmt::ops
