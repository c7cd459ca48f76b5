#include "onmt/model/pass_memory.h"

#include "onmt/ops/cpu/sliced_loss.h"

namespace onmt {

MicroBatchShape MicroBatchShape::with(const EncodedPair& pair) const {
  const std::uint64_t source = pair.source.size();
  const std::uint64_t target = pair.target.size() + 1;
  return {.source_rows = source_rows + source,
          .target_rows = target_rows + target,
          .pairs = pairs + 1,
          .longest_source = std::max(longest_source, source),
          .longest_target = std::max(longest_target, target)};
}

std::uint64_t PassMemory::logit_bytes(std::uint64_t rows, PassKind kind) const {
  const std::uint64_t element = c10::elementSize(compute_type);
  const bool is_narrow = element != sizeof(float);
  if (!is_plain) {
    return ops::cpu::sliced_loss_bytes({.rows = std::min<std::uint64_t>(rows, ops::kTunedChunkRows),
                                        .width = static_cast<std::size_t>(model.hidden_size),
                                        .vocabulary = target_vocabulary,
                                        .threads = threads},
                                       compute_type, kind != PassKind::scoring);
  }
  // In the products' type, widened to fp32, and as log-probabilities.
  return std::min<std::uint64_t>(rows, ops::kPlainChunkRows) * target_vocabulary *
         (element + (is_narrow ? sizeof(float) : 0) + sizeof(float));
}

std::uint64_t PassMemory::bytes(MicroBatchShape shape, PassKind kind) const {
  return model.rnn ? rnn_bytes(*model.rnn, shape, kind) : transformer_bytes(shape, kind);
}

}  // namespace onmt
