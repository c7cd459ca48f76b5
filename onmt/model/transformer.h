#pragma once

#include <optional>
#include <vector>

#include "onmt/model/layer.h"
#include "onmt/model/positions.h"
#include "transforms/transform.h"

namespace onmt {

// The encoder's output.
struct Memory {
  at::Tensor states;                  // [source rows, width]
  std::vector<ops::RowRange> ranges;  // Of each sentence.
};

// The one encoder-decoder, for training and decoding. One thread uses it at a time. Hidden states
// come back as [rows, width], ready for the output layer.
class Transformer {
 public:
  Transformer(const ModelOptions& options, BothSides<TokenId> vocabulary_sizes,
              at::ScalarType operand_type, at::Device device = at::kCPU);

  [[nodiscard]] ParameterSet& parameters() { return parameters_; }
  [[nodiscard]] const ParameterSet& parameters() const { return parameters_; }
  [[nodiscard]] const ops::Affine& output_layer() const { return output_; }

  // With `recomputes`, here and in decode, a layer keeps only its input for the backward pass.
  [[nodiscard]] Memory encode(const Sequences& source, const SequenceDropout& dropout = {},
                              bool recomputes = false) const;

  // Teacher forcing: `target` holds one sequence of decoder inputs per source sentence.
  [[nodiscard]] at::Tensor decode(const Sequences& target, const Memory& memory,
                                  const SequenceDropout& dropout = {},
                                  bool recomputes = false) const;

  // One cache per decoder layer, with no tokens yet.
  [[nodiscard]] std::vector<LayerCache> start_caches(const Memory& memory) const;

  // Feeds one token to each hypothesis, whose earlier tokens are in the same row of the caches.
  // `sentences` pairs each sentence's hypotheses with its source rows.
  [[nodiscard]] at::Tensor decode_next(const std::vector<TokenId>& tokens,
                                       std::vector<ops::AttentionGroup> sentences,
                                       std::vector<LayerCache>& caches) const;

 private:
  struct Stack {
    const ops::Parameter* embeddings = nullptr;
    std::vector<Layer> layers;
    std::optional<ops::Affine> final_norm;
  };

  Stack make_stack(const ops::Parameter* embeddings, bool is_decoder);
  [[nodiscard]] at::Tensor embed(const Stack& stack, const Sequences& sequences,
                                 const SequenceDropout& dropout) const;
  [[nodiscard]] at::Tensor finish(const Stack& stack, const at::Tensor& stream) const;
  [[nodiscard]] ops::AttentionLayout layout(std::span<const ops::RowRange> queries,
                                            std::span<const ops::RowRange> keys,
                                            bool is_causal) const;

  ModelOptions options_;
  ParameterSet parameters_;
  mutable SinusoidalPositions positions_;
  Stack encoder_;
  Stack decoder_;
  ops::Affine output_;
};

}  // namespace onmt
