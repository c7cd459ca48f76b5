#pragma once

#include <c10/core/ScalarType.h>

#include <algorithm>
#include <cstdint>
#include <optional>

#include "data/batching.h"
#include "onmt/model/spec.h"
#include "onmt/model/tuning_options.h"
#include "onmt/ops/base/footprint.h"

// The inputs of a model's memory prediction; see pass_bytes in factory/make_model.h.

namespace onmt {

// What the memory of a pass needs to know about its sentence pairs.
struct MicroBatchShape {
  std::uint64_t source_rows = 0;
  std::uint64_t target_rows = 0;  // With end tokens.
  std::uint64_t pairs = 0;
  std::uint64_t longest_source = 0;
  std::uint64_t longest_target = 0;

  [[nodiscard]] std::uint64_t longest() const { return std::max(longest_source, longest_target); }

  // As a language model reads them, with each source at the start of its target.
  [[nodiscard]] MicroBatchShape joined() const {
    return {.target_rows = source_rows + target_rows - pairs,
            .pairs = pairs,
            .longest_target = longest_source + longest_target - 1};
  }
  [[nodiscard]] MicroBatchShape with(const EncodedPair& pair) const {
    const std::uint64_t source = pair.source.size();
    const std::uint64_t target = pair.target.size() + 1;
    return {.source_rows = source_rows + source,
            .target_rows = target_rows + target,
            .pairs = pairs + 1,
            .longest_source = std::max(longest_source, source),
            .longest_target = std::max(longest_target, target)};
  }
};

enum class PassKind : std::uint8_t {
  scoring,      // No gradients.
  training,     // Activations are kept for the backward pass.
  recomputing,  // Only each layer's input is kept, and the backward pass runs the layer again.
};

// What the memory of a pass needs to know about the run.
struct PassMemory {
  ModelSpec model;
  std::uint64_t target_vocabulary = 0;
  c10::ScalarType compute_type = c10::kFloat;
  std::uint64_t threads = 1;
  ops::Footprint footprint;             // Of the back end that runs the ops. It must be given.
  BothSides<std::int64_t> idle_layers;  // See Model.
  std::optional<LoraOptions> lora;
  bool widens_weights = false;    // Some are narrow, and not of the compute type.
  bool has_twins = false;         // Training runs each pair twice, for R-Drop.
  std::int64_t guided_heads = 0;  // Of the guided alignment loss; 0 without it.

  [[nodiscard]] std::uint64_t most_pairs() const {
    return footprint.most_pairs / (has_twins ? 2 : 1);
  }
  [[nodiscard]] std::uint64_t width() const {
    return static_cast<std::uint64_t>(model.hidden_size);
  }
  // The bytes of one number in the compute type.
  [[nodiscard]] std::uint64_t element() const { return c10::elementSize(compute_type); }
  // What a Transformer's attention gets for these pairs.
  [[nodiscard]] ops::AttentionShape attention(const MicroBatchShape& pairs) const {
    ops::AttentionShape shape{.longest = pairs.longest(),
                              .head_width = static_cast<std::size_t>(model.head_width()),
                              .relative_positions = model.relative_positions(),
                              .position_biases = static_cast<std::size_t>(model.attention.buckets *
                                                                          model.attention.heads),
                              .threads = threads,
                              .window = static_cast<std::size_t>(model.attention.window)};
    if (footprint.pads(shape))
      shape.padded_heads = pairs.pairs * static_cast<std::size_t>(model.attention.heads);
    return shape;
  }
  // What the loss over so many rows holds at once: a chunk's logits and their gradient.
  [[nodiscard]] std::uint64_t logit_bytes(std::uint64_t rows, PassKind kind) const {
    const ops::LossShape shape{.rows = rows,
                               .width = width(),
                               .vocabulary = target_vocabulary,
                               .threads = threads,
                               .widens = widens_weights};
    const bool trains = kind != PassKind::scoring;
    return has_twins && trains ? footprint.twin_loss_bytes(shape, compute_type)
                               : footprint.loss_bytes(shape, compute_type, trains);
  }
};

}  // namespace onmt
