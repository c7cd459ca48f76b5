#include "onmt/model/pass_memory.h"

#include <algorithm>

#include "onmt/device/block_pool.h"
#include "onmt/model/positions.h"
#include "onmt/ops/cpu/attention_kernels.h"
#include "onmt/ops/linear.h"
#include "onmt/ops/output_loss.h"

namespace onmt {
namespace {

// The sizes of a piece's matrices on one side.
struct Matrices {
  std::uint64_t stream;   // [rows, width] in fp32.
  std::uint64_t operand;  // [rows, width] in the products' type.
  std::uint64_t hidden;   // [rows, feed-forward width] in the products' type.

  // Kept by a sublayer: its norm's input and its first product's; then what is inside it.
  [[nodiscard]] std::uint64_t feed_forward() const { return stream + operand + hidden; }
  [[nodiscard]] std::uint64_t self_attention() const { return stream + (5 * operand); }
  [[nodiscard]] std::uint64_t cross_attention() const { return stream + (3 * operand); }
  // Short-lived, in either direction: streams, branches, and a sublayer's widest matrix.
  [[nodiscard]] std::uint64_t in_flight() const {
    return (3 * stream) + (2 * operand) + std::max(hidden, 3 * operand);
  }
};

}  // namespace

PieceShape PieceShape::with(const EncodedPair& pair) const {
  const std::uint64_t source = pair.source.size();
  const std::uint64_t target = pair.target.size() + 1;
  return {.source_rows = source_rows + source,
          .target_rows = target_rows + target,
          .longest = std::max({longest, source, target})};
}

std::uint64_t PassMemory::bytes(PieceShape shape, PassKind kind) const {
  const auto width = static_cast<std::uint64_t>(model.hidden_size);
  const auto encoder_layers = static_cast<std::uint64_t>(model.encoder_layers);
  const auto decoder_layers = static_cast<std::uint64_t>(model.decoder_layers);
  const std::uint64_t element = c10::elementSize(operand_type);
  const std::uint64_t multiple = ops::preferred_row_multiple(operand_type);
  const auto filled = [&](std::uint64_t rows) {
    return (rows + multiple - 1) / multiple * multiple;
  };
  const auto matrices = [&](std::uint64_t rows) -> Matrices {
    return {.stream = BlockPool::rounded(rows * width * sizeof(float)),
            .operand = BlockPool::rounded(rows * width * element),
            .hidden = BlockPool::rounded(rows * element *
                                         static_cast<std::uint64_t>(model.feed_forward_size))};
  };
  const Matrices source = matrices(filled(shape.source_rows));
  const Matrices target = matrices(filled(shape.target_rows));

  const std::uint64_t scratch =
      threads * ops::cpu::attention_scratch_bytes(shape.longest,
                                                  width / static_cast<std::uint64_t>(model.heads));
  // The logits are fp32; in bf16 their gradient is a second matrix.
  const bool has_logit_gradient = kind != PassKind::scoring && element != sizeof(float);
  const std::uint64_t loss =
      target.stream + (2 * target.operand) +
      (std::min<std::uint64_t>(filled(shape.target_rows), ops::kLossChunkRows) * target_vocabulary *
       (sizeof(float) + (has_logit_gradient ? element : 0)));
  const std::uint64_t memory = source.stream + source.operand;
  const std::uint64_t key_values = 2 * source.operand;
  const std::uint64_t encoding = source.in_flight() + scratch;
  const std::uint64_t memory_gradient = kind == PassKind::scoring ? 0 : memory;
  const std::uint64_t decoding = target.in_flight() + memory_gradient + key_values + scratch;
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
