#pragma once

#include <optional>
#include <vector>

#include "onmt/model/transformer/layer.h"
#include "onmt/model/model.h"

namespace onmt {

class Transformer final : public Model {
 public:
  Transformer(const ModelSpec& options, BothSides<TokenId> vocabulary_sizes,
              at::ScalarType compute_type, at::Device device = at::kCPU);

  [[nodiscard]] at::Tensor run(const Pass& pass) const override;
  [[nodiscard]] std::unique_ptr<Decoding> start_decoding() const override;

 private:
  class CachedDecoding;

  struct Stack {
    std::vector<Layer> layers;
    std::optional<ops::Linear> final_norm;
  };

  // `memory` is the encoder's output, and undefined for the encoder.
  [[nodiscard]] at::Tensor run_stack(Side side, const Pass& pass, const at::Tensor& memory) const;
  [[nodiscard]] at::Tensor finish(Side side, const at::Tensor& stream) const;
  [[nodiscard]] ops::AttentionLayout layout(std::span<const ops::RowRange> queries,
                                            std::span<const ops::RowRange> keys,
                                            bool is_causal) const;
  [[nodiscard]] std::optional<ops::Rotation> rotation(const Sequences& sequences) const;

  BothSides<Stack> stacks_;
  mutable std::optional<SinusoidalPositions> rotary_angles_;
};

}  // namespace onmt
