#include "onmt/model/pass_memory.h"

#include <algorithm>

#include "onmt/device/block_pool.h"
#include "onmt/model/positions.h"
#include "onmt/ops/cpu/attention_kernels.h"
#include "onmt/ops/linear.h"
#include "onmt/ops/output_loss.h"
#include "onmt/ops/plain_attention.h"

namespace onmt {
namespace {

// The sizes of a piece's matrices on one side.
struct Matrices {
  std::uint64_t stream;   // [rows, width] in fp32.
  std::uint64_t operand;  // [rows, width] in the products' type.
  std::uint64_t hidden;   // [rows, feed-forward width] in the products' type.
  // Only the plain form has these.
  std::uint64_t padded = 0;      // `operand` as a padded batch.
  std::uint64_t mask = 0;        // A sublayer's dropout mask, and its statistics by row.
  std::uint64_t activation = 0;  // `hidden` after dropout, with its mask.

  // Attention's inputs are kept in the layout that it works in.
  [[nodiscard]] std::uint64_t attended() const { return std::max(operand, padded); }
  // Kept by a sublayer: its norm's input and its first product's; then what is inside it.
  [[nodiscard]] std::uint64_t sublayer() const { return stream + operand + mask; }
  [[nodiscard]] std::uint64_t feed_forward() const { return sublayer() + hidden + activation; }
  [[nodiscard]] std::uint64_t cross_attention() const {
    return sublayer() + attended() + padded + operand;
  }
  [[nodiscard]] std::uint64_t self_attention() const {
    return cross_attention() + (2 * attended());
  }
  // Short-lived, in either direction: streams, branches, and a sublayer's widest matrices.
  [[nodiscard]] std::uint64_t in_flight() const {
    return (3 * stream) + (2 * operand) + std::max({hidden + activation, 3 * operand, 6 * padded});
  }
};

std::uint64_t round_up(std::uint64_t count, std::uint64_t multiple) {
  return (count + multiple - 1) / multiple * multiple;
}

Matrices matrices_of(const PassMemory& pass, std::uint64_t rows, std::uint64_t slots) {
  const auto width = static_cast<std::uint64_t>(pass.model.hidden_size);
  const auto heads = static_cast<std::uint64_t>(pass.model.heads);
  const auto wide = static_cast<std::uint64_t>(pass.model.feed_forward_size);
  const std::uint64_t element = c10::elementSize(pass.operand_type);
  Matrices matrices{.stream = BlockPool::rounded(rows * width * sizeof(float)),
                    .operand = BlockPool::rounded(rows * width * element),
                    .hidden = BlockPool::rounded(rows * wide * element)};
  if (!pass.is_plain) return matrices;
  matrices.padded = BlockPool::rounded(slots * heads * element *
                                       round_up(width / heads, ops::kFusedHeadMultiple));
  matrices.mask = BlockPool::rounded(rows * width) +
                  (2 * BlockPool::rounded(rows * sizeof(float))) +
                  BlockPool::rounded(slots * (heads + 4) * sizeof(float));
  matrices.activation = matrices.hidden + BlockPool::rounded(rows * wide);
  return matrices;
}

// The logits of a chunk, and their gradient.
std::uint64_t chunk_bytes(const PassMemory& pass, std::uint64_t rows, PassKind kind) {
  const std::uint64_t element = c10::elementSize(pass.operand_type);
  const bool is_narrow = element != sizeof(float);
  if (!pass.is_plain) {
    return std::min<std::uint64_t>(rows, ops::kTunedChunkRows) * pass.target_vocabulary *
           (sizeof(float) + (kind != PassKind::scoring && is_narrow ? element : 0));
  }
  // In the products' type, widened to fp32, and as log-probabilities.
  return std::min<std::uint64_t>(rows, ops::kPlainChunkRows) * pass.target_vocabulary *
         (element + (is_narrow ? sizeof(float) : 0) + sizeof(float));
}

// The tuned form's working space. For the plain form: its indices and other vectors, and its
// largest weight gradient before it is added, with a copy in fp32.
std::uint64_t working_bytes(const PassMemory& pass, const PieceShape& shape, PassKind kind) {
  const auto width = static_cast<std::uint64_t>(pass.model.hidden_size);
  if (!pass.is_plain) {
    return pass.threads *
           ops::cpu::attention_scratch_bytes(shape.longest(),
                                             width / static_cast<std::uint64_t>(pass.model.heads));
  }
  const std::uint64_t vectors = 24 * BlockPool::rounded(shape.target_rows * sizeof(float));
  if (kind == PassKind::scoring) return vectors;
  return vectors + (width * (c10::elementSize(pass.operand_type) + sizeof(float)) *
                    std::max({pass.target_vocabulary, 3 * width,
                              static_cast<std::uint64_t>(pass.model.feed_forward_size)}));
}

}  // namespace

PieceShape PieceShape::with(const EncodedPair& pair) const {
  const std::uint64_t source = pair.source.size();
  const std::uint64_t target = pair.target.size() + 1;
  return {.source_rows = source_rows + source,
          .target_rows = target_rows + target,
          .pairs = pairs + 1,
          .longest_source = std::max(longest_source, source),
          .longest_target = std::max(longest_target, target)};
}

std::uint64_t PassMemory::bytes(PieceShape shape, PassKind kind) const {
  const auto width = static_cast<std::uint64_t>(model.hidden_size);
  const auto encoder_layers = static_cast<std::uint64_t>(model.encoder_layers);
  const auto decoder_layers = static_cast<std::uint64_t>(model.decoder_layers);
  const std::uint64_t element = c10::elementSize(operand_type);
  const std::uint64_t multiple = ops::preferred_row_multiple(operand_type);
  const std::uint64_t target_rows = round_up(shape.target_rows, multiple);
  const Matrices source =
      matrices_of(*this, round_up(shape.source_rows, multiple), shape.pairs * shape.longest_source);
  const Matrices target = matrices_of(*this, target_rows, shape.pairs * shape.longest_target);

  const std::uint64_t scratch = working_bytes(*this, shape, kind);
  const std::uint64_t loss = target.stream + (2 * target.operand) +
                             chunk_bytes(*this, target_rows, kind) + (is_plain ? scratch : 0);
  const std::uint64_t memory = source.stream + source.operand;
  const std::uint64_t key_values = 2 * source.attended();
  const std::uint64_t encoding = source.in_flight() + scratch;
  const std::uint64_t memory_gradient = kind == PassKind::scoring ? 0 : memory;
  const std::uint64_t decoding =
      target.in_flight() + memory_gradient + key_values + (2 * source.padded) + scratch;
  const std::uint64_t always =
      memory + (SinusoidalPositions::kKeptPositions * width * sizeof(float));
  if (kind == PassKind::scoring) return always + std::max({encoding, decoding, loss});

  const std::uint64_t encoder_layer = source.self_attention() + source.feed_forward();
  // After post-norm, each decoder layer casts the fp32 memory for itself.
  const std::uint64_t decoder_layer =
      target.self_attention() + target.cross_attention() + target.feed_forward() + key_values +
      (!model.pre_norm && element != sizeof(float) ? source.operand : 0);
  const std::uint64_t output = target.stream + target.operand;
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
