#pragma once

#include <c10/core/ScalarType.h>

#include <algorithm>
#include <cstdint>

#include "data/encoded_pairs.h"
#include "onmt/model/spec.h"
#include "onmt/model/tuning_options.h"

namespace onmt {

// All that the memory of a pass over some pairs depends on.
struct MicroBatchShape {
  std::uint64_t source_rows = 0;
  std::uint64_t target_rows = 0;  // With end tokens.
  std::uint64_t pairs = 0;
  std::uint64_t longest_source = 0;
  std::uint64_t longest_target = 0;

  [[nodiscard]] std::uint64_t longest() const { return std::max(longest_source, longest_target); }
  [[nodiscard]] MicroBatchShape with(const EncodedPair& pair) const;
};

enum class PassKind : std::uint8_t {
  scoring,      // No gradients.
  training,     // Activations are kept for the backward pass.
  recomputing,  // Only each layer's input is kept, and the backward pass runs the layer again.
};

// Predicts the most tensor memory that a pass through a model and its loss holds at once,
// beside the parameters. It mirrors what the ops keep, and errs a little high; a test holds
// it to the allocator's count.
struct PassMemory {
  ModelSpec model;
  std::uint64_t target_vocabulary = 0;
  c10::ScalarType compute_type = c10::kFloat;
  std::uint64_t threads = 1;
  bool is_plain = false;                // The ops take their plain form, as on a GPU.
  BothSides<std::int64_t> idle_layers;  // See Model.
  std::optional<LoraOptions> lora;

  // A GPU's fused attention takes no more.
  [[nodiscard]] std::uint64_t most_pairs() const { return is_plain ? 65535 : UINT64_MAX; }
  [[nodiscard]] std::uint64_t bytes(MicroBatchShape shape, PassKind kind) const;

  // Its parts. The first is a chunk's logits and their gradient.
  [[nodiscard]] std::uint64_t logit_bytes(std::uint64_t rows, PassKind kind) const;
  [[nodiscard]] std::uint64_t transformer_bytes(MicroBatchShape shape, PassKind kind) const;
  [[nodiscard]] std::uint64_t rnn_bytes(const RnnOptions& rnn, MicroBatchShape shape,
                                        PassKind kind) const;
};

}  // namespace onmt
