#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "onmt/model/transformer/key_value_cache.h"
#include "onmt/model/parameter_set.h"
#include "onmt/model/sequences.h"
#include "onmt/ops/rotary.h"

namespace onmt {

// What all layers of a stack share in one pass.
struct LayerContext {
  ops::AttentionLayout self;
  ops::AttentionLayout cross;  // For the decoder.
  std::optional<ops::Rotation> rotation;
  SequenceDropout dropout;
  const CachedStep* cached = nullptr;  // In decoding, in place of the two layouts.
};

// One Transformer layer: self-attention, in the decoder attention to the source, and feed-forward.
class Layer {
 public:
  Layer(ParameterSet& parameters, const std::string& name, std::uint32_t index,
        const ModelSpec& options, bool is_decoder);

  // Decoder only. memory: the encoder's output, [source rows, width].
  [[nodiscard]] at::Tensor project_source(const at::Tensor& memory,
                                          const SequenceDropout& dropout = {}) const;

  // stream: [rows, width], fp32, as is the result. The decoder's `key_values` are the result of
  // project_source, or in decoding this layer's table of the cache, which gets the new tokens'
  // rows. `source_query`, if given, receives the queries of the attention to the source.
  [[nodiscard]] at::Tensor forward(at::Tensor stream, const LayerContext& context,
                                   const at::Tensor& key_values = {},
                                   at::Tensor* source_query = nullptr) const;

 private:
  struct SelfAttention {
    ops::Linear norm, query_key_value, output;
    const ops::Parameter* relative_positions = nullptr;
  };
  struct CrossAttention {
    ops::Linear norm, query, key_value, output;
  };
  struct FeedForward {
    ops::Linear norm, inner, outer;
    ops::Linear factor;  // If it is gated.
  };

  // Wraps a branch in its norm, dropout and residual connection.
  template <class Branch>
  at::Tensor sublayer(const at::Tensor& stream, const ops::Linear& norm,
                      const ops::Dropout& dropout, const Branch& branch) const;

  [[nodiscard]] at::Tensor feed_forward(const at::Tensor& input,
                                        const SequenceDropout& dropout) const;

  bool pre_norm_;
  Activation activation_;
  double norm_epsilon_;
  at::ScalarType compute_type_;
  std::uint32_t first_site_;
  SelfAttention self_;
  std::optional<CrossAttention> cross_;
  FeedForward feed_forward_;
};

}  // namespace onmt
