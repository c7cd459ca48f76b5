#include <algorithm>

#include "onmt/runtime/block_pool.h"
#include "onmt/model/pass_memory.h"
#include "onmt/model/positions.h"
#include "onmt/ops/cpu/attention_kernels.h"
#include "onmt/ops/linear.h"
#include "onmt/ops/plain_attention.h"

namespace onmt {
namespace {

// The sizes of a piece's matrices on one side.
struct Matrices {
  std::uint64_t stream;      // [rows, width] in fp32.
  std::uint64_t operand;     // [rows, width] in the products' type.
  std::uint64_t hidden;      // [rows, feed-forward width] in the products' type.
  std::uint64_t inner = 0;   // More of those, that a smooth activation keeps.
  std::uint64_t rotary = 0;  // What turning needs beyond the streams and branches in flight.
  // Kept by the adapters of an attention's queries and output, of its keys and values, and of a
  // feed-forward layer; and what adapters have in flight.
  std::uint64_t query_adapters = 0;
  std::uint64_t key_adapters = 0;
  std::uint64_t inner_adapters = 0;
  std::uint64_t adapting = 0;
  // Only the plain form has these.
  std::uint64_t padded = 0;      // `operand` as a padded batch.
  std::uint64_t mask = 0;        // A sublayer's dropout mask, and its statistics by row.
  std::uint64_t activation = 0;  // `hidden` after dropout, with its mask.
  std::uint64_t relative = 0;    // What attention with relative positions spells out, in fp32.

  // Attention's inputs are kept in the layout that it works in.
  [[nodiscard]] std::uint64_t attended() const { return std::max(operand, padded); }
  // Kept by a sublayer: its norm's input and its first product's; then what is inside it.
  [[nodiscard]] std::uint64_t sublayer() const { return stream + operand + mask; }
  [[nodiscard]] std::uint64_t feed_forward() const {
    return sublayer() + hidden + inner + activation + inner_adapters;
  }
  [[nodiscard]] std::uint64_t cross_attention() const {
    return sublayer() + attended() + padded + operand + query_adapters;
  }
  [[nodiscard]] std::uint64_t self_attention() const {
    return cross_attention() + (2 * attended()) + relative + key_adapters;
  }
  // Short-lived, in either direction: streams, branches, and a sublayer's widest matrices.
  [[nodiscard]] std::uint64_t in_flight() const {
    return (3 * stream) + (2 * operand) + adapting +
           std::max({hidden + inner + activation, (3 * operand) + rotary, (6 * padded) + relative});
  }
};

std::uint64_t round_up(std::uint64_t count, std::uint64_t multiple) {
  return (count + multiple - 1) / multiple * multiple;
}

std::uint64_t distances_of(const ModelSpec& model) {
  const auto farthest = static_cast<std::uint64_t>(model.max_relative_position);
  return farthest == 0 ? 0 : (2 * farthest) + 1;
}

void add_adapters(const PassMemory& pass, const LoraOptions& lora, std::uint64_t rows,
                  Matrices& matrices) {
  const std::uint64_t element = c10::elementSize(pass.compute_type);
  const std::uint64_t narrow =
      BlockPool::rounded(rows * static_cast<std::uint64_t>(lora.rank) * element);
  matrices.adapting = 2 * matrices.compute_weight;
  for (const LayerMatrix matrix : lora.matrices) {
    const bool is_wide = matrix >= LayerMatrix::inner;
    const std::uint64_t input = matrix == LayerMatrix::outer ? matrices.hidden : matrices.compute_weight;
    const std::uint64_t dropped =
        lora.dropout == 0 ? 0 : input + (pass.is_plain ? input / element : 0);
    if (!is_wide) {
      const bool is_of_keys = matrix == LayerMatrix::keys || matrix == LayerMatrix::values;
      (is_of_keys ? matrices.key_adapters : matrices.query_adapters) += narrow + dropped;
      continue;
    }
    matrices.inner_adapters += narrow + dropped;
    // ReLU is then an op of its own, and dropout works in fp32.
    matrices.inner = std::max(matrices.inner, matrices.hidden);
    if (element != sizeof(float)) matrices.adapting = 4 * matrices.hidden;
  }
}

Matrices matrices_of(const PassMemory& pass, std::uint64_t rows, std::uint64_t pairs,
                     std::uint64_t longest) {
  const std::uint64_t slots = pairs * longest;
  const auto width = static_cast<std::uint64_t>(pass.model.hidden_size);
  const auto heads = static_cast<std::uint64_t>(pass.model.heads);
  const auto wide = static_cast<std::uint64_t>(pass.model.feed_forward_size);
  const std::uint64_t element = c10::elementSize(pass.compute_type);
  Matrices matrices{.stream = BlockPool::rounded(rows * width * sizeof(float)),
                    .compute_weight = BlockPool::rounded(rows * width * element),
                    .hidden = BlockPool::rounded(rows * wide * element)};
  if (pass.model.activation != Activation::relu)
    matrices.inner = matrices.hidden * (pass.model.is_gated() ? 2 : 1);
  if (pass.model.rotary) matrices.rotary = matrices.compute_weight;
  if (pass.lora) add_adapters(pass, *pass.lora, rows, matrices);
  if (!pass.is_plain) return matrices;
  if (pass.model.is_gated()) matrices.inner += matrices.hidden;
  matrices.padded = BlockPool::rounded(slots * heads * element *
                                       round_up(width / heads, ops::kFusedHeadMultiple));
  matrices.mask = BlockPool::rounded(rows * width) +
                  (2 * BlockPool::rounded(rows * sizeof(float))) +
                  BlockPool::rounded(slots * (heads + 4) * sizeof(float));
  matrices.activation = matrices.hidden + BlockPool::rounded(rows * wide);
  if (pass.model.max_relative_position > 0) {
    const std::uint64_t per_query = (3 * longest) + (2 * distances_of(pass.model)) +
                                    (3 * round_up(width / heads, ops::kFusedHeadMultiple));
    matrices.relative = BlockPool::rounded(slots * heads * per_query * sizeof(float)) +
                        (2 * BlockPool::rounded(longest * longest * sizeof(std::int64_t)));
  }
  return matrices;
}

// The tuned form's working space. For the plain form: its indices and other vectors, and its
// largest weight gradient before it is added, with a copy in fp32.
std::uint64_t working_bytes(const PassMemory& pass, const MicroBatchShape& shape, PassKind kind) {
  const auto width = static_cast<std::uint64_t>(pass.model.hidden_size);
  if (!pass.is_plain) {
    const std::uint64_t head = width / static_cast<std::uint64_t>(pass.model.heads);
    const std::uint64_t relative_positions = distances_of(pass.model);
    return (pass.threads * ops::cpu::attention_scratch_bytes(shape.longest(), head, relative_positions)) +
           (ops::cpu::kDistanceParts * relative_positions * head * sizeof(float));
  }
  const std::uint64_t vectors = 24 * BlockPool::rounded(shape.target_rows * sizeof(float));
  if (kind == PassKind::scoring) return vectors;
  return vectors + (width * (c10::elementSize(pass.compute_type) + sizeof(float)) *
                    std::max({pass.target_vocabulary, 3 * width,
                              static_cast<std::uint64_t>(pass.model.feed_forward_size)}));
}

}  // namespace

std::uint64_t PassMemory::transformer_bytes(MicroBatchShape shape, PassKind kind) const {
  const auto width = static_cast<std::uint64_t>(model.hidden_size);
  // Of those that keep anything.
  const auto encoder_layers = static_cast<std::uint64_t>(model.encoder_layers - idle_layers.source);
  const auto decoder_layers = static_cast<std::uint64_t>(model.decoder_layers - idle_layers.target);
  const std::uint64_t element = c10::elementSize(compute_type);
  const std::uint64_t multiple = ops::preferred_row_multiple(compute_type);
  const std::uint64_t target_rows = round_up(shape.target_rows, multiple);
  const Matrices source =
      matrices_of(*this, round_up(shape.source_rows, multiple), shape.pairs, shape.longest_source);
  const Matrices target = matrices_of(*this, target_rows, shape.pairs, shape.longest_target);

  const std::uint64_t scratch = working_bytes(*this, shape, kind);
  const std::uint64_t loss = target.stream + (2 * target.compute_weight) + logit_bytes(target_rows, kind) +
                             (is_plain ? scratch : 0);
  const std::uint64_t memory = source.stream + source.compute_weight;
  const std::uint64_t key_values = 2 * source.attended();
  const std::uint64_t encoding = source.in_flight() + scratch;
  const std::uint64_t memory_gradient = kind == PassKind::scoring ? 0 : memory;
  const std::uint64_t decoding =
      target.in_flight() + memory_gradient + key_values + (2 * source.padded) + scratch;
  const std::uint64_t angles =
      model.rotary ? (source.stream + target.stream) / static_cast<std::uint64_t>(model.heads) : 0;
  const std::uint64_t always =
      memory + angles + (SinusoidalPositions::kKeptPositions * width * sizeof(float));
  if (kind == PassKind::scoring) return always + std::max({encoding, decoding, loss});

  const std::uint64_t encoder_layer =
      encoder_layers == 0 ? 0 : source.self_attention() + source.feed_forward();
  // After post-norm, each decoder layer casts the fp32 memory for itself.
  const std::uint64_t decoder_layer =
      target.self_attention() + target.cross_attention() + target.feed_forward() + key_values +
      source.key_adapters + (!model.pre_norm && element != sizeof(float) ? source.compute_weight : 0);
  const std::uint64_t output = target.stream + target.compute_weight;
  if (kind == PassKind::training) {
    return always + (encoder_layers * encoder_layer) +
           std::max(encoding, (decoder_layers * decoder_layer) + output + std::max(decoding, loss));
  }
  return always + (encoder_layers * source.stream) +
         std::max(source.stream + encoder_layer + encoding,
                  (decoder_layers * target.stream) + output +
                      std::max(target.stream + decoder_layer + decoding, loss));
}

}  // namespace onmt
