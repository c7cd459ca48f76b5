#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "onmt/model/parameter_set.h"
#include "onmt/model/pass_memory.h"
#include "onmt/model/sequences.h"
#include "onmt/model/transformer/joined_sequences.h"
#include "onmt/model/transformer/key_value_cache.h"
#include "onmt/ops/base/backend.h"

// One layer of a Transformer. In layer.cpp, each of its sublayers has its parameters, its forward
// pass and its memory in one class.

namespace onmt {

struct AlignmentGuide;

// What all layers of a stack share in one pass.
struct LayerContext {
  ops::AttentionLayout self;
  ops::AttentionLayout windowed;  // In place of `self`, for a layer with a window.
  ops::AttentionLayout cross;     // For the decoder.
  std::optional<SharedStart> shared;
  std::optional<ops::Rotation> rotation;
  const ops::Parameter* position_biases = nullptr;  // For the buckets of self-attention's layout.
  SequenceDropout dropout;
  const CachedStep* cached = nullptr;  // In decoding, in place of the layouts.
  std::shared_ptr<AlignmentGuide> guide;
};

// The residual stream, [rows, width] in fp32, between sublayers. The last sublayer's branch is
// added only when the next norm needs the sum, so that a GPU can do both in one pass.
class ResidualStream {
 public:
  explicit ResidualStream(at::Tensor stream) : stream_(std::move(stream)) {}

  // The stream becomes stream + dropout(branch).
  void add(at::Tensor branch, ops::Dropout dropout);
  [[nodiscard]] const at::Tensor& sum();
  [[nodiscard]] at::Tensor normalized(const ops::Norm& norm, double epsilon, at::ScalarType type);

 private:
  at::Tensor stream_;
  at::Tensor branch_;  // Undefined once it has been added.
  ops::Dropout dropout_;
};

// The sizes of a micro-batch's matrices in one stack, for the memory prediction.
struct StackSizes {
  StackSizes(const PassMemory& pass, const MicroBatchShape& shape, Side side);

  // The bytes of a matrix with these rows, as the allocator counts them.
  [[nodiscard]] std::uint64_t matrix(std::uint64_t row_bytes) const;

  std::uint64_t rows;  // With filler.
  std::uint64_t longest;
  std::uint64_t slots;   // The rows if all sentences were padded to the longest.
  std::uint64_t stream;  // The bytes of [rows, width] in fp32.
  std::uint64_t narrow;  // The same in the compute type.
  std::uint64_t heads;   // The same for attention's width, which may be another.
  std::uint64_t keys;    // The same for the width of the keys.
  // Attention may pad the heads and the sentences. These are a head's padded width and the bytes of
  // a padded copy of `heads`, or 0 if it pads nothing.
  std::uint64_t padded_head;
  std::uint64_t padded;
};

struct LayerBytes {
  std::uint64_t kept = 0;       // From the forward pass until the backward pass.
  std::uint64_t in_flight = 0;  // The peak of temporaries, in the forward or the backward pass.
};

// Self-attention or an SSRU, then in the decoder attention to the source, then feed-forward. The
// Transformer owns its layers, and any thread that may use it may call them.
class Layer {
 public:
  Layer(ParameterSet& parameters, const ModelSpec& spec, Side side, std::uint32_t index);
  Layer(const Layer&) = delete;
  Layer& operator=(const Layer&) = delete;
  ~Layer();

  // Decoder only: the keys and values of `memory`, the encoder's output, [source rows, width].
  [[nodiscard]] at::Tensor project_source(const at::Tensor& memory,
                                          const SequenceDropout& dropout = {}) const;

  // The decoder's `key_values` are the result of project_source, or in decoding this layer's table
  // of the cache, which gets the new tokens' rows. `source_query`, if given, receives the queries
  // of the attention to the source.
  void forward(ResidualStream& stream, const LayerContext& context,
               const at::Tensor& key_values = {}, at::Tensor* source_query = nullptr) const;

  // The memory of project_source and forward. `source` is null for a layer that attends to none.
  static LayerBytes bytes(const PassMemory& pass, const StackSizes& own, const StackSizes* source);

 private:
  class Sublayer;
  class SelfAttention;
  class Ssru;
  class CrossAttention;
  class FeedForward;

  std::unique_ptr<const SelfAttention> self_;  // A layer has one of these two.
  std::unique_ptr<const Ssru> ssru_;
  std::unique_ptr<const CrossAttention> cross_;  // Null in the encoder and in a language model.
  std::unique_ptr<const FeedForward> feed_forward_;
};

}  // namespace onmt
