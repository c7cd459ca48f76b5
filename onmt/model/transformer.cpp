#include "onmt/model/transformer.h"

#include <fmt/format.h>

#include <memory>
#include <utility>

#include "onmt/device/upload.h"
#include "onmt/ops/layer_norm.h"
#include "onmt/ops/recompute.h"

namespace onmt {

// The source's keys and values are computed once, and a sentence's hypotheses share them.
class Transformer::CachedDecoding final : public Decoding {
 public:
  CachedDecoding(const Transformer& model, const Sequences& source)
      : model_(model), source_ranges_(source.ranges) {
    const at::Tensor memory = model.run_stack(Side::source, {.source = source}, {});
    for (const Layer& layer : model.stacks_.target.layers)
      caches_.push_back({.source_key_values = layer.project_source(memory)});
  }

  at::Tensor advance(const NextTokens& next) override {
    if (!next.parents.empty()) {
      const at::Tensor order = upload(next.parents, model_.parameters().device());
      for (LayerCache& cache : caches_)
        cache.own_key_values = cache.own_key_values.index_select(0, order);
    }
    const Sequences newest{.ids = next.tokens,
                           .positions = std::vector(next.tokens.size(), length_++)};
    const LayerContext context = context_of(next, newest);
    at::Tensor stream = model_.embed(Side::target, newest, {});
    for (auto cache = caches_.begin(); const Layer& layer : model_.stacks_.target.layers) {
      stream = layer.forward(stream, context, cache->source_key_values, &cache->own_key_values);
      ++cache;
    }
    return model_.finish(Side::target, stream);
  }

 private:
  [[nodiscard]] LayerContext context_of(const NextTokens& next, const Sequences& newest) const {
    const auto heads = static_cast<std::size_t>(model_.options().heads);
    const auto length = static_cast<std::size_t>(length_);
    LayerContext context{.self = {.heads = heads},
                         .cross = {.heads = heads},
                         .rotation = model_.rotation(newest),
                         .source_scores = next.source_scores};
    for (std::size_t row = 0; row < next.tokens.size(); ++row) {
      context.self.groups.push_back({.queries = {.begin = row, .count = 1},
                                     .keys = {.begin = row * length, .count = length}});
      if (row == 0 || next.sentences[row] != next.sentences[row - 1]) {
        context.cross.groups.push_back(
            {.queries = {.begin = row},
             .keys = source_ranges_[static_cast<std::size_t>(next.sentences[row])]});
      }
      ++context.cross.groups.back().queries.count;
    }
    return context;
  }

  const Transformer& model_;
  std::vector<ops::RowRange> source_ranges_;
  std::vector<LayerCache> caches_;
  std::int32_t length_ = 0;  // Of each hypothesis, with its start token.
};

Transformer::Transformer(const ModelOptions& options, BothSides<TokenId> vocabulary_sizes,
                         at::ScalarType operand_type, at::Device device)
    : Model(options, vocabulary_sizes, operand_type, device) {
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
  const std::optional<ops::Affine>& norm = stacks_[side].final_norm;
  if (!norm) return stream;
  return ops::layer_norm(stream, *norm, options().norm_epsilon, parameters().operand_type());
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
  const auto [table, rows] = rotary_angles_->look_up(sequences.positions);
  const at::Tensor pairs =
      table.index_select(0, upload(rows, table.device())).unflatten(1, {-1, 2});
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
  for (const Layer& layer : stacks_[side].layers) {
    const auto run_layer = [&layer, context](const ops::Operands& inputs) {
      return layer.forward(inputs[0], *context,
                           inputs[1].defined() ? layer.project_source(inputs[1]) : at::Tensor());
    };
    stream = pass.recomputes ? ops::recomputed({stream, memory}, run_layer)
                             : run_layer({stream, memory});
  }
  return finish(side, stream);
}

at::Tensor Transformer::run(const Pass& pass) const {
  return run_stack(Side::target, pass, run_stack(Side::source, pass, {}));
}

std::unique_ptr<Decoding> Transformer::start_decoding(const Sequences& source) const {
  return std::make_unique<CachedDecoding>(*this, source);
}

}  // namespace onmt
