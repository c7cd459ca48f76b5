#include "onmt/model/transformer/transformer.h"

#include <fmt/format.h>

#include <memory>
#include <utility>

#include "onmt/runtime/upload.h"
#include "onmt/ops/cached_attention.h"
#include "onmt/ops/cpu/packed_weight.h"
#include "onmt/ops/layer_norm.h"
#include "onmt/ops/recompute.h"

namespace onmt {
namespace {

// Reading the cache is bound by memory, and beside int8 products its rounding does not count.
at::ScalarType cache_type(const Model& model) {
  const auto& packed = model.output_layer().weight->packed;
  return packed && packed->type() == at::kChar ? at::kBFloat16 : model.parameters().compute_type();
}

}  // namespace

class Transformer::CachedDecoding final : public Decoding {
 public:
  explicit CachedDecoding(const Transformer& model)
      : model_(model),
        layers_(model.stacks_.target.layers),
        cache_(layers_.size(), 2 * model.options().hidden_size,
               at::TensorOptions(model.parameters().device()).dtype(cache_type(model)),
               static_cast<std::size_t>(model.options().heads)) {}

  [[nodiscard]] bool takes_sentences_midway() const override { return true; }

  void add(const Sequences& source) override {
    const at::Tensor memory = model_.run_stack(Side::source, {.source = source}, {});
    const std::vector<std::int32_t> rows = cache_.add_sources(source);
    for (std::size_t layer = 0; layer < layers_.size(); ++layer)
      ops::store_in_cache(cache_.table(layer), rows, layers_[layer].project_source(memory));
  }

  DecodedStep advance(const NextTokens& next, std::span<const AttentionView> views) override {
    const CachedStep& cached = cache_.advance(next);
    newest_.ids = next.tokens;
    cache_.write_positions(newest_.positions);
    const LayerContext context{.rotation = model_.rotation(newest_), .cached = &cached};
    DecodedStep step{.hidden = model_.embed(Side::target, newest_, {})};
    step.attention.resize(views.size());
    for (std::size_t layer = 0; layer < layers_.size(); ++layer) {
      at::Tensor query;
      step.hidden = layers_[layer].forward(step.hidden, context, cache_.table(layer), &query);
      for (std::size_t index = 0; index < views.size(); ++index) {
        const auto [wanted, heads] = views[index];
        if (std::cmp_not_equal(layer, wanted < 0 ? wanted + std::ssize(layers_) : wanted)) continue;
        step.attention[index] = ops::cached_attention_weights(
            query, cache_.table(layer), cached.cross, heads == 0 ? model_.options().heads : heads);
      }
    }
    step.hidden = model_.finish(Side::target, step.hidden);
    return step;
  }

 private:
  const Transformer& model_;
  const std::vector<Layer>& layers_;
  KeyValueCache cache_;
  Sequences newest_;  // Kept for its capacity.
};

Transformer::Transformer(const ModelSpec& options, BothSides<TokenId> vocabulary_sizes,
                         at::ScalarType compute_type, at::Device device)
    : Model(options, vocabulary_sizes, compute_type, device) {
  for (const Side side : kSides) {
    const bool is_decoder = side == Side::target;
    const std::int64_t layers = is_decoder ? options.decoder_layers : options.encoder_layers;
    for (std::uint32_t index = 0; std::cmp_less(index, layers); ++index) {
      stacks_[side].layers.emplace_back(parameters(),
                                        fmt::format("{}.layers.{}", stack_name(side), index), index,
                                        options, is_decoder);
    }
    if (options.pre_norm) {
      stacks_[side].final_norm =
          parameters().add_norm(stack_name(side) + ".norm", options.hidden_size, options.norm);
    }
  }
  if (const auto& rotary = options.rotary)
    rotary_angles_.emplace(rotary->width, SinusoidOrder::interleaved, device, rotary->theta);
}

at::Tensor Transformer::finish(Side side, const at::Tensor& stream) const {
  const std::optional<ops::Linear>& norm = stacks_[side].final_norm;
  if (!norm) return stream;
  return ops::layer_norm(stream, *norm, options().norm_epsilon, parameters().compute_type());
}

ops::AttentionLayout Transformer::layout(std::span<const ops::RowRange> queries,
                                         std::span<const ops::RowRange> keys,
                                         bool is_causal) const {
  ops::AttentionLayout result{.heads = static_cast<std::size_t>(options().heads),
                              .is_causal = is_causal};
  for (std::size_t group = 0; group < queries.size(); ++group) {
    result.groups.push_back({.queries = queries[group], .keys = keys[group]});
  }
  return result;
}

std::optional<ops::Rotation> Transformer::rotation(const Sequences& sequences) const {
  const std::optional<RotaryOptions>& rotary = options().rotary;
  if (!rotary || !rotary_angles_) return std::nullopt;
  const auto angles = rotary_angles_->look_up(sequences.positions);
  const at::Tensor rows = upload(angles.rows_of(sequences.positions), angles.table.device());
  const at::Tensor pairs = angles.table.index_select(0, rows).unflatten(1, {-1, 2});
  return ops::Rotation{.sines = pairs.select(2, 0).contiguous(),
                       .cosines = pairs.select(2, 1).contiguous(),
                       .heads = options().heads,
                       .interleaves = rotary->interleaves};
}

at::Tensor Transformer::run_stack(Side side, const Pass& pass, const at::Tensor& memory) const {
  const bool is_decoder = side == Side::target;
  const Sequences& own = is_decoder ? pass.target : pass.source;
  const auto context = std::make_shared<const LayerContext>(
      LayerContext{.self = layout(own.ranges, own.ranges, /*is_causal=*/is_decoder),
                   .cross = is_decoder ? layout(own.ranges, pass.source.ranges, /*is_causal=*/false)
                                       : ops::AttentionLayout{},
                   .rotation = rotation(own),
                   .dropout = pass.dropout[side]});
  at::Tensor stream = embed(side, own, pass.dropout[side]);
  for (std::int64_t index = 0; const Layer& layer : stacks_[side].layers) {
    const auto run_layer = [&layer, context,
                            of_source = pass.dropout.source](const ops::Operands& inputs) {
      return layer.forward(
          inputs[0], *context,
          inputs[1].defined() ? layer.project_source(inputs[1], of_source) : at::Tensor());
    };
    const bool is_idle = index++ < idle_layers()[side];
    stream = pass.recomputes && !is_idle ? ops::recomputed({stream, memory}, run_layer)
                                         : run_layer({stream, memory});
  }
  return finish(side, stream);
}

at::Tensor Transformer::run(const Pass& pass) const {
  return run_stack(Side::target, pass, run_stack(Side::source, pass, {}));
}

std::unique_ptr<Decoding> Transformer::start_decoding() const {
  return std::make_unique<CachedDecoding>(*this);
}

}  // namespace onmt
