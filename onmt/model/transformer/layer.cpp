#include "onmt/model/transformer/layer.h"

#include <stdexcept>

#include "onmt/model/adapters.h"
#include "onmt/ops/activation.h"
#include "onmt/ops/attention.h"
#include "onmt/ops/cached_attention.h"
#include "onmt/ops/layer_norm.h"
#include "onmt/ops/linear.h"
#include "onmt/ops/residual.h"

namespace onmt {
namespace {

// A layer's dropout sites, counted from its first. Site 0 of a stack is its embeddings'.
enum Site : std::uint8_t {
  kSelfProbabilities,
  kSelfOutput,
  kCrossProbabilities,
  kCrossOutput,
  kActivation,
  kFeedForwardOutput,
  kSitesPerLayer,
};

at::Tensor attend_with_cache(const at::Tensor& projected, const at::Tensor& cache,
                             const CachedStep& step, const ops::Parameter* relative_positions) {
  ops::store_in_cache(cache, step.new_rows, projected);
  return ops::cached_attention(projected, cache, step.self, relative_positions);
}

}  // namespace

Layer::Layer(ParameterSet& parameters, const std::string& name, std::uint32_t index,
             const ModelSpec& options, bool is_decoder)
    : pre_norm_(options.pre_norm),
      activation_(options.activation),
      norm_epsilon_(options.norm_epsilon),
      compute_type_(parameters.compute_type()),
      first_site_(1 + (index * kSitesPerLayer)) {
  const std::int64_t width = options.hidden_size;
  const auto norm = [&](const std::string& part) {
    return parameters.add_norm(name + part + ".norm", width, options.norm);
  };
  const auto projection = [&](const std::string& part, std::int64_t stacked) {
    return parameters.add_linear(name + part, ParameterRole::query_key_value, stacked * width,
                                 width, options.attention_bias);
  };
  const auto linear = [&](const std::string& part, std::int64_t out, std::int64_t in,
                          bool has_bias) {
    return parameters.add_linear(name + part, ParameterRole::weight, out, in, has_bias);
  };
  self_ = {.norm = norm(".self_attention"),
           .query_key_value = projection(".self_attention.query_key_value", 3),
           .output = linear(".self_attention.output", width, width, options.attention_output_bias)};
  if (options.max_relative_position > 0) {
    self_.relative_positions =
        parameters.add(name + ".self_attention.distances.weight", ParameterRole::table,
                       {(2 * options.max_relative_position) + 1, width / options.heads});
  }
  if (is_decoder) {
    cross_ = {
        .norm = norm(".cross_attention"),
        .query = projection(".cross_attention.query", 1),
        .key_value = projection(".cross_attention.key_value", 2),
        .output = linear(".cross_attention.output", width, width, options.attention_output_bias)};
  }
  feed_forward_ = {.norm = norm(".feed_forward"),
                   .inner = linear(".feed_forward.inner", options.feed_forward_size, width,
                                   options.feed_forward_bias),
                   .outer = linear(".feed_forward.outer", width, options.feed_forward_size,
                                   options.feed_forward_bias)};
  if (options.is_gated()) {
    feed_forward_.factor =
        linear(".feed_forward.factor", options.feed_forward_size, width, options.feed_forward_bias);
  }
}

at::Tensor Layer::feed_forward(const at::Tensor& input, const SequenceDropout& dropout) const {
  const auto& [norm, inner, outer, factor] = feed_forward_;
  const ops::Dropout mask = dropout.activation(first_site_ + kActivation);
  if (activation_ == Activation::relu) {
    if (inner.weight->adapters.empty() && outer.weight->adapters.empty())
      return ops::feed_forward(input, inner, outer, mask);
    const at::Tensor activated = adapted_linear(input, inner, dropout).relu();
    return adapted_linear(
        mask.is_active() ? ops::drop_out(activated.to(at::kFloat), mask) : activated, outer,
        dropout);
  }
  const bool is_gelu = activation_ == Activation::gelu || activation_ == Activation::gated_gelu;
  const at::Tensor operand = input.to(compute_type_);
  const at::Tensor activated = ops::activate(
      adapted_linear(operand, inner, dropout),
      factor.weight == nullptr ? at::Tensor() : adapted_linear(operand, factor, dropout),
      is_gelu ? ops::Smooth::gelu : ops::Smooth::swish, mask);
  return adapted_linear(activated, outer, dropout);
}

template <class Branch>
at::Tensor Layer::sublayer(const at::Tensor& stream, const ops::Linear& norm,
                           const ops::Dropout& dropout, const Branch& branch) const {
  if (pre_norm_) {
    return ops::add_residual(
        stream, branch(ops::layer_norm(stream, norm, norm_epsilon_, compute_type_)), dropout);
  }
  return ops::layer_norm(ops::add_residual(stream, branch(stream), dropout), norm, norm_epsilon_,
                         at::kFloat);
}

at::Tensor Layer::project_source(const at::Tensor& memory, const SequenceDropout& dropout) const {
  if (!cross_) throw std::logic_error("an encoder layer does not attend to a source");
  return adapted_linear(memory, cross_->key_value, dropout);
}

at::Tensor Layer::forward(at::Tensor stream, const LayerContext& context,
                          const at::Tensor& key_values, at::Tensor* source_query) const {
  const SequenceDropout& dropout = context.dropout;
  const auto attend_to_self = [&](const at::Tensor& input) {
    at::Tensor projected = adapted_linear(input, self_.query_key_value, dropout);
    if (context.rotation) projected = ops::rotate(projected, *context.rotation);
    const at::Tensor attended =
        context.cached != nullptr
            ? attend_with_cache(projected, key_values, *context.cached, self_.relative_positions)
            : ops::self_attention(projected, context.self,
                                  dropout.attention(first_site_ + kSelfProbabilities),
                                  self_.relative_positions);
    return adapted_linear(attended, self_.output, dropout);
  };
  stream =
      sublayer(stream, self_.norm, dropout.residual(first_site_ + kSelfOutput), attend_to_self);

  if (cross_) {
    const CrossAttention& cross = *cross_;
    const auto attend_to_source = [&](const at::Tensor& input) {
      const at::Tensor query = adapted_linear(input, cross.query, dropout);
      if (source_query != nullptr) *source_query = query;
      const at::Tensor attended =
          context.cached != nullptr
              ? ops::cached_attention(query, key_values, context.cached->cross)
              : ops::attention(query, key_values, context.cross,
                               dropout.attention(first_site_ + kCrossProbabilities));
      return adapted_linear(attended, cross.output, dropout);
    };
    stream = sublayer(stream, cross.norm, dropout.residual(first_site_ + kCrossOutput),
                      attend_to_source);
  }

  return sublayer(stream, feed_forward_.norm, dropout.residual(first_site_ + kFeedForwardOutput),
                  [&](const at::Tensor& input) { return feed_forward(input, dropout); });
}

}  // namespace onmt
