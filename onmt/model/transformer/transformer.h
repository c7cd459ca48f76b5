#pragma once

#include <deque>
#include <optional>

#include "onmt/model/model.h"
#include "onmt/model/transformer/layer.h"

// The Transformer: two stacks of layers, for teacher forcing and for decoding with a cache.

namespace onmt {

// See Model for who owns it and which threads may call it.
class Transformer final : public Model {
 public:
  Transformer(const ModelSpec& spec, BothSides<TokenId> vocabulary_sizes,
              at::ScalarType compute_type, at::Device device);

  [[nodiscard]] at::Tensor run(const Pass& pass) const override;
  [[nodiscard]] std::unique_ptr<Decoding> start_decoding() const override;

 private:
  class CachedDecoding;

  struct Stack {
    std::deque<Layer> layers;
    std::optional<ops::Norm> final_norm;
  };

  // `memory` is the encoder's output, and undefined for the encoder.
  [[nodiscard]] at::Tensor run_stack(Side side, const Pass& pass, const at::Tensor& memory) const;
  // Applies the stack's final norm, if it has one.
  [[nodiscard]] at::Tensor finish(Side side, const at::Tensor& stream) const;
  [[nodiscard]] ops::AttentionLayout layout(std::span<const ops::RowRange> queries,
                                            std::span<const ops::RowRange> keys,
                                            bool is_causal) const;
  [[nodiscard]] std::optional<ops::Rotation> rotation(const Sequences& sequences) const;

  BothSides<Stack> stacks_;
  mutable std::optional<SinusoidalPositions> rotary_angles_;
};

// The memory of Transformer::run and the loss; see pass_bytes.
std::uint64_t transformer_pass_bytes(const PassMemory& pass, const MicroBatchShape& shape,
                                     PassKind kind);

}  // namespace onmt
