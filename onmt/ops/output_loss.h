#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "onmt/ops/parameter.h"
#include "onmt/ops/pending_sum.h"

namespace onmt::ops {

inline constexpr std::int32_t kNoTarget = -1;
// Each chunk reads the whole layer, and a GPU wants few, large kernels.
inline constexpr std::int64_t kTunedChunkRows = 512;
inline constexpr std::int64_t kPlainChunkRows = 2048;

struct LossTotals {
  double negative_log_likelihood = 0;  // In nats, without label smoothing.
  std::int64_t correct = 0;            // Targets whose logit is the row's largest.
  std::int64_t tokens = 0;

  LossTotals& operator+=(const LossTotals& other) {
    negative_log_likelihood += other.negative_log_likelihood;
    correct += other.correct;
    tokens += other.tokens;
    return *this;
  }
};

// LossTotals that a device may still be working on.
struct PendingLoss {
  PendingSum negative_log_likelihood;
  PendingSum correct;
  std::int64_t tokens = 0;

  PendingLoss& operator+=(const PendingLoss& other);
  [[nodiscard]] LossTotals read() const;
};

// The function that is differentiated: scale * the sum over rows of the smoothed cross-entropy.
struct Objective {
  double label_smoothing = 0;  // Spread over the whole vocabulary.
  double scale = 1;
};

// The output layer and the loss together, `chunk_rows` rows at a time, so that no matrix of all
// rows by the vocabulary ever exists. hidden: [rows, width]; targets: an id or kNoTarget per row.
// With an objective it also runs the backward pass, of the layer and of all that made `hidden`.
PendingLoss output_loss(const at::Tensor& hidden, const Linear& layer,
                        std::span<const std::int32_t> targets,
                        const std::optional<Objective>& objective,
                        std::optional<std::int64_t> chunk_rows = std::nullopt);

}  // namespace onmt::ops
