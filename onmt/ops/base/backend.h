#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "onmt/ops/base/footprint.h"
#include "onmt/ops/base/parameter.h"
#include "onmt/ops/base/pending_sum.h"
#include "onmt/ops/base/types.h"

// What a back end provides: a table of functions, one for each op of ops.h, where their contracts
// are stated. The structs before it are the arguments and results that hold several tensors.
namespace onmt::ops {

struct EmbeddingTables {
  const Parameter* tokens = nullptr;  // [vocabulary, width]
  float token_scale = 1;
  at::Tensor positions;  // [positions, width], fp32; optional.
};

// Rotary positions: pairs among the first columns of each head are rotated by their row's angles.
struct Rotation {
  at::Tensor sines;  // [rows, pairs], fp32, as are the cosines.
  at::Tensor cosines;
  std::int64_t heads = 1;
  bool interleaves = false;        // Pair i is columns 2i and 2i + 1; else i and i + pairs.
  std::int64_t heads_per_key = 1;  // As in AttentionLayout.

  [[nodiscard]] std::int64_t rotated_heads() const { return heads + (heads / heads_per_key); }
  [[nodiscard]] std::int64_t all_heads() const { return heads + (2 * heads / heads_per_key); }
};

// The residual stream after a branch has been added to it, and its norm.
struct Normalized {
  at::Tensor stream;
  at::Tensor output;
};

// The state of a recurrent layer. Each tensor is [rows, width], fp32.
struct RecurrentState {
  at::Tensor hidden;
  at::Tensor cell;  // Undefined in a GRU.
};

// A parameter that an update changes, with the optimizer's state for it.
struct Trained {
  const Parameter* parameter = nullptr;
  at::Tensor mean;  // Adam's moments: both fp32, of the parameter's shape.
  at::Tensor mean_square;
};

// With `repeated`, a weight does not change while its passes exist, and a back end may keep a copy
// of it in `forward` and another in `input_gradient`, each from the first call.
enum class WeightUse : std::uint8_t { once, repeated };

// The passes of one linear layer, outside autograd. A StepLinear owns them.
struct LinearPasses {
  // Returns the input contiguous and in the compute type, which is how the other passes take it.
  std::function<at::Tensor(const at::Tensor& input)> cast;
  std::function<at::Tensor(const at::Tensor& input)> forward;
  std::function<at::Tensor(const at::Tensor& output_gradient, at::ScalarType)> input_gradient;
  // Adds to the gradients of the layer's parameters that train.
  std::function<void(const at::Tensor& output_gradient, const at::Tensor& input)> add_gradients;
};

// The source's keys and values in the layout that a back end wants. A SourceAttention owns it, and
// documents the two functions.
class AttendedSource {
 public:
  virtual ~AttendedSource() = default;

  [[nodiscard]] virtual at::Tensor attend(const at::Tensor& query,
                                          std::span<const std::int32_t> sentences) const = 0;
  [[nodiscard]] virtual at::Tensor weights(const at::Tensor& query,
                                           std::span<const std::int32_t> sentences) = 0;
};

// At most Footprint::loss_chunk_rows rows of output_loss's work.
struct LossChunk {
  at::Tensor hidden;    // Detached from the caller's graph, in the compute type.
  at::Tensor gradient;  // Receives the gradient of `hidden`; undefined without an objective.
  std::span<const std::int32_t> targets;
};

// Matrices of one shape to orthogonalize, and room to work in. All are contiguous and of one type.
struct MatrixBatch {
  at::Tensor matrices;  // [count, rows, columns]
  at::Tensor spare;     // The same shape.
  at::Tensor gram;      // [count, side, side], where side is the smaller of rows and columns.
  at::Tensor factor;    // The same shape as `gram`.
};

// A back end leaves null the ops that it lacks, and with_fallback in dispatch.h fills them in.
struct Backend {
  at::Tensor (*embed)(const std::vector<std::int32_t>& ids,
                      const std::vector<std::int32_t>& positions, const EmbeddingTables&,
                      const Dropout&) = nullptr;
  at::Tensor (*linear)(const at::Tensor& input, const Linear&) = nullptr;
  at::Tensor (*feed_forward)(const at::Tensor& input, const Linear& inner, const Linear& outer,
                             const Dropout&) = nullptr;
  at::Tensor (*activate)(const at::Tensor& input, const at::Tensor& up_projection, Smooth,
                         const Dropout&) = nullptr;
  at::Tensor (*layer_norm)(const at::Tensor& input, const Norm&, double epsilon,
                           at::ScalarType result_type) = nullptr;
  at::Tensor (*drop_out)(const at::Tensor& input, const Dropout&) = nullptr;
  at::Tensor (*add_residual)(const at::Tensor& stream, const at::Tensor& branch,
                             const Dropout&) = nullptr;
  Normalized (*add_and_normalize)(const at::Tensor& stream, const at::Tensor& branch,
                                  const Dropout&, const Norm&, double epsilon,
                                  at::ScalarType result_type) = nullptr;

  at::Tensor (*attention)(const at::Tensor& query, const at::Tensor& key_value,
                          const AttentionLayout&, const Dropout&,
                          const Parameter* relative_positions) = nullptr;
  at::Tensor (*self_attention)(const at::Tensor& query_key_value, const AttentionLayout&,
                               const Dropout&, const Parameter* relative_positions) = nullptr;
  at::Tensor (*rotate)(const at::Tensor& query_key_value, const Rotation&) = nullptr;

  void (*store_in_cache)(const at::Tensor& cache, std::span<const std::int32_t> rows,
                         const at::Tensor& key_value) = nullptr;
  at::Tensor (*cached_attention)(const at::Tensor& query, const at::Tensor& cache,
                                 const CachedLayout&,
                                 const Parameter* relative_positions) = nullptr;
  at::Tensor (*cached_attention_weights)(const at::Tensor& query, const at::Tensor& cache,
                                         const CachedLayout&, std::int64_t heads,
                                         std::int64_t first_head) = nullptr;
  // These are the two overloads of ops::best_tokens, which empties `best` before it calls them.
  void (*best_tokens)(const at::Tensor& scores, bool are_normalized, std::span<const TokenRule>,
                      std::span<ScoredToken> best) = nullptr;
  void (*best_output_tokens)(const at::Tensor& hidden, const Linear&, std::span<const TokenRule>,
                             std::span<ScoredToken> best) = nullptr;
  void (*sample_tokens)(const at::Tensor& scores, bool are_normalized, std::span<const TokenRule>,
                        std::span<const double> uniforms, const Sampling&,
                        std::span<ScoredToken> drawn) = nullptr;

  RecurrentState (*lstm_step)(const at::Tensor& from_input, const at::Tensor& from_state,
                              const at::Tensor& cell) = nullptr;
  RecurrentState (*gru_step)(const at::Tensor& from_input, const at::Tensor& from_state,
                             const at::Tensor& hidden) = nullptr;
  at::Tensor (*ssru)(const at::Tensor& projected, const AttentionLayout&) = nullptr;
  at::Tensor (*cached_ssru)(const at::Tensor& projected, const at::Tensor& cache,
                            std::span<const std::int32_t> previous_rows,
                            std::span<const std::int32_t> rows) = nullptr;
  LinearPasses (*linear_passes)(const Linear&, WeightUse) = nullptr;
  std::unique_ptr<AttendedSource> (*attended_source)(const at::Tensor& keys,
                                                     const at::Tensor& values,
                                                     std::span<const RowRange> sentences,
                                                     const Parameter* score_weight) = nullptr;

  // With an objective it also adds to the layer's gradients. It does not count the tokens.
  PendingLoss (*chunk_loss)(const LossChunk&, const Linear&,
                            const std::optional<Objective>&) = nullptr;
  // logits: [2 * targets, vocabulary], all first twins and then all second ones. It overwrites them
  // with their gradient, and returns the mean of the twins' losses. It does not count the tokens.
  PendingLoss (*twin_logit_gradient)(const at::Tensor& logits,
                                     std::span<const std::int32_t> targets,
                                     const TwinObjective&) = nullptr;
  PendingSum (*sum_of_squares)(const at::Tensor& values) = nullptr;
  void (*adam_update)(std::span<const Trained>, const AdamStep&) = nullptr;
  void (*sgd_update)(std::span<const Trained>, double rate, double kept) = nullptr;
  at::Tensor (*orthogonalize)(const MatrixBatch&) = nullptr;

  Footprint footprint;
};

}  // namespace onmt::ops
