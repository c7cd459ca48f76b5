#include "onmt/model/transformer/transformer.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <memory>
#include <optional>
#include <utility>

#include "onmt/model/transformer/guided_alignment.h"
#include "onmt/model/transformer/layer.h"
#include "onmt/ops/base/uploads.h"
#include "onmt/ops/cpu/gemm/packed_weight.h"
#include "onmt/ops/ops.h"
#include "onmt/runtime/block_pool.h"
#include "onmt/runtime/device.h"

namespace onmt {
namespace {

// With int8 weights the cache is bf16: reading it is bound by memory bandwidth, and its rounding
// error is small beside that of the gemms.
at::ScalarType cache_type(const Model& model) {
  const auto& packed = model.output_layer().weight->packed;
  return packed && packed->type() == at::kChar ? at::kBFloat16 : model.parameters().compute_type();
}

// Prompts are read in pieces of at most so many keys, summed over the tokens, since a step lists
// those.
constexpr std::size_t kKeysAtOnce = 1 << 18;

class Transformer final : public Model {
 public:
  Transformer(const ModelSpec& spec, BothSides<TokenId> vocabulary_sizes,
              at::ScalarType compute_type, at::Device device)
      : Model(spec, vocabulary_sizes, compute_type, device) {
    for (const Side side : spec.stacks()) {
      if (spec.attention.buckets > 0 && !spec.has_ssru(side)) {
        stacks_[side].buckets = distance_buckets(spec.attention, side);
        stacks_[side].position_biases =
            parameters().add(stack_name(side) + ".position_biases.weight", ParameterRole::table,
                             {spec.attention.buckets, spec.attention.heads});
      }
      for (std::uint32_t index = 0; std::cmp_less(index, spec.layers(side)); ++index)
        stacks_[side].layers.emplace_back(parameters(), spec, side, index);
      if (spec.norm.is_pre()) {
        stacks_[side].final_norm =
            parameters().add_norm(stack_name(side) + ".norm", spec.hidden_size, spec.norm.kind);
      }
    }
    if (const auto& norm = stacks_.target.final_norm)
      parameters().set_input_gain(*output_layer().weight, *norm->gain);
    if (spec.is_language_model()) parameters().expect_outliers();
    if (const auto& rotary = spec.attention.rotary) rotary_angles_.emplace(*rotary, device);
  }

  [[nodiscard]] at::Tensor run(const Pass& pass) const override {
    if (spec().is_language_model()) return run_joined(pass);
    return run_stack(Side::target, pass, run_stack(Side::source, pass, {}));
  }

  [[nodiscard]] std::unique_ptr<Decoding> start_decoding() const override {
    return std::make_unique<CachedDecoding>(*this);
  }

 private:
  class CachedDecoding final : public Decoding {
   public:
    explicit CachedDecoding(const Transformer& model)
        : model_(model),
          layers_(model.stacks_.target.layers),
          cache_(layers_.size(), 2 * model.spec().key_width(),
                 at::TensorOptions(model.parameters().device()).dtype(cache_type(model)),
                 model.self_layout(Side::target, {}),
                 static_cast<std::size_t>(model.spec().attention.window),
                 model.spec().decoder_cell) {}

    [[nodiscard]] bool takes_sentences_midway() const override { return true; }

    void add(const Sequences& source) override {
      if (model_.spec().is_language_model()) {
        read_prompts(source);
        return;
      }
      const at::Tensor memory = model_.run_stack(Side::source, {.source = source}, {});
      const std::vector<std::int32_t> rows = cache_.add_sources(source);
      for (std::size_t layer = 0; layer < layers_.size(); ++layer)
        ops::store_in_cache(cache_.table(layer), rows, layers_[layer].project_source(memory));
    }

    DecodedStep advance(const NextTokens& next, std::span<const AttentionView> views) override {
      const CachedStep& cached = cache_.advance(next);
      newest_.ids = next.tokens;
      for (std::size_t row = 0; !starts_.empty() && row < next.tokens.size(); ++row) {
        if (next.parents[row] == kNoParent) newest_.ids[row] = starts_.at(next.sentences[row]);
      }
      starts_.clear();
      cache_.write_positions(newest_.positions);
      return run_step(cached, views);
    }

    DecodedStep attend(const NextTokens& next, std::span<const AttentionView> views) override {
      only_attends_ = true;
      return advance(next, views);
    }

   private:
    // The tokens of all prompts go through the layers together, as the rows of one step would. A
    // prompt's last token waits for the next step, because only its result is needed.
    void read_prompts(const Sequences& prompts) {
      for (const ops::RowRange& prompt : prompts.ranges)
        starts_[prompts_added_++] = prompts.ids[prompt.end() - 1];
      Sequences unread;
      const std::vector<std::int32_t> rows = cache_.add_prompts(prompts, unread);
      for (std::size_t done = 0; done < rows.size(); done += newest_.ids.size()) {
        newest_ = {};
        for (std::size_t row = done, keys = 0;
             row < std::min(rows.size(), done + kPromptRows) && keys < kKeysAtOnce; ++row) {
          newest_.ids.push_back(unread.ids[row]);
          newest_.positions.push_back(unread.positions[row]);
          keys += static_cast<std::size_t>(unread.positions[row]);
        }
        // Lists are uploaded by their addresses, which the next piece uses again.
        ops::UploadBatch uploads;
        const ops::UploadBatch::Use uploading(uploads);
        run_step(cache_.step_for(std::span(rows).subspan(done, newest_.ids.size())), {});
      }
    }

    // Runs the tokens in newest_.
    DecodedStep run_step(const CachedStep& cached, std::span<const AttentionView> views) {
      const LayerContext context{.rotation = model_.rotation(Side::target, newest_),
                                 .position_biases = model_.stacks_.target.position_biases,
                                 .cached = &cached};
      ops::announce(newest_.ids);
      ops::announce(newest_.positions);
      ops::announce(cached.new_rows);
      if (!cached.self.groups.empty()) ops::announce(cached.self);
      if (!cached.windowed.groups.empty()) ops::announce(cached.windowed);
      if (!cached.cross.groups.empty()) ops::announce(cached.cross);
      ResidualStream stream(model_.embed(Side::target, newest_, {}));
      DecodedStep step;
      step.attention.resize(views.size());
      for (std::size_t layer = 0; layer < layers_.size(); ++layer) {
        at::Tensor query;
        layers_[layer].forward(stream, context, cache_.table(layer), &query);
        for (std::size_t index = 0; index < views.size(); ++index) {
          const auto [wanted, heads, first_head] = views[index];
          if (std::cmp_not_equal(layer, wanted < 0 ? wanted + std::ssize(layers_) : wanted))
            continue;
          step.attention[index] = ops::cached_attention_weights(
              query, cache_.table(layer), cached.cross,
              heads == 0 ? model_.spec().attention.heads : heads, first_head);
        }
        if (only_attends_ && std::ranges::all_of(step.attention, &at::Tensor::defined)) return step;
      }
      step.hidden = model_.finish(Side::target, stream);
      return step;
    }

    const Transformer& model_;
    const std::deque<Layer>& layers_;
    KeyValueCache cache_;
    Sequences newest_;  // The tokens of a step. It is a member so that a step allocates nothing.
    std::map<std::int32_t, TokenId> starts_;  // The last token of each prompt that is yet to start.
    std::int32_t prompts_added_ = 0;
    bool only_attends_ = false;  // The layers after the last view are not run.
  };

  struct Stack {
    std::deque<Layer> layers;
    std::optional<ops::Norm> final_norm;
    const ops::Parameter* position_biases = nullptr;
    ops::DistanceBuckets buckets;
  };

  // Applies the stack's final norm, if it has one, and the decoder's scale.
  [[nodiscard]] at::Tensor finish(Side side, ResidualStream& stream) const {
    const std::optional<ops::Norm>& norm = stacks_[side].final_norm;
    at::Tensor output =
        norm ? stream.normalized(*norm, spec().norm.epsilon, parameters().compute_type())
             : stream.sum();
    if (side == Side::source || !spec().scales_output) return output;
    return output.mul(1 / std::sqrt(static_cast<double>(spec().hidden_size)));
  }

  [[nodiscard]] ops::AttentionLayout layout(std::span<const ops::RowRange> queries,
                                            std::span<const ops::RowRange> keys,
                                            bool is_causal) const {
    ops::AttentionLayout result{.heads = static_cast<std::size_t>(spec().attention.heads),
                                .is_causal = is_causal,
                                .is_scaled = spec().attention.is_scaled,
                                .heads_per_key = static_cast<std::size_t>(spec().heads_per_key())};
    for (std::size_t group = 0; group < queries.size(); ++group) {
      result.groups.push_back({.queries = queries[group], .keys = keys[group]});
    }
    return result;
  }

  [[nodiscard]] ops::AttentionLayout self_layout(Side side,
                                                 std::span<const ops::RowRange> sequences) const {
    ops::AttentionLayout result = layout(sequences, sequences, /*is_causal=*/side == Side::target);
    if (stacks_[side].position_biases != nullptr) result.buckets = &stacks_[side].buckets;
    return result;
  }

  [[nodiscard]] std::optional<ops::Rotation> rotation(Side side, const Sequences& sequences) const {
    const std::optional<RotarySpec>& rotary = spec().attention.rotary;
    if (!rotary || !rotary_angles_ || spec().has_ssru(side)) return std::nullopt;
    const auto angles = rotary_angles_->look_up(sequences.positions);
    const at::Tensor rows =
        upload(angles.rows.empty() ? sequences.positions : angles.rows, angles.table.device());
    const at::Tensor pairs = angles.table.index_select(0, rows).unflatten(1, {-1, 2});
    return ops::Rotation{.sines = pairs.select(2, 0).contiguous(),
                         .cosines = pairs.select(2, 1).contiguous(),
                         .heads = spec().attention.heads,
                         .interleaves = rotary->interleaves,
                         .heads_per_key = spec().heads_per_key()};
  }

  [[nodiscard]] LayerContext context_of(Side side, const Sequences& own,
                                        const SequenceDropout& dropout) const {
    LayerContext context{.self = self_layout(side, own.ranges),
                         .rotation = rotation(side, own),
                         .position_biases = stacks_[side].position_biases,
                         .dropout = dropout};
    if (spec().attention.window > 0) {
      context.windowed = context.self;
      context.windowed.window = static_cast<std::size_t>(spec().attention.window);
    }
    return context;
  }

  // `memory` is the encoder's output, and undefined for the encoder.
  [[nodiscard]] at::Tensor run_stack(Side side, const Pass& pass, const at::Tensor& memory) const {
    const Sequences& own = side == Side::target ? pass.target : pass.source;
    LayerContext context = context_of(side, own, pass.dropout[side]);
    if (memory.defined()) {
      context.cross = layout(own.ranges, pass.source.ranges, /*is_causal=*/false);
      context.guide = pass.guide;
    }
    ResidualStream stream = run_layers(side, own, std::move(context), pass, memory);
    return finish(side, stream);
  }

  // A language model's pass. Only the rows that predict the answers leave the last layer.
  [[nodiscard]] at::Tensor run_joined(const Pass& pass) const {
    const SequenceDropout& dropout = pass.dropout.target;
    const auto drops = [&](const ops::Parameter& weight) {
      return !weight.adapters.empty() &&
             dropout.with_rate(weight.adapters[0].dropout, 0).is_active();
    };
    const at::Device device = parameters().device();
    const JoinedSequences joined(
        pass, !dropout.has_any_rate() && std::ranges::none_of(parameters().all(), drops),
        ops::preferred_row_multiple(device, parameters().compute_type()), device);
    LayerContext context = context_of(Side::target, joined.rows, joined.dropout);
    context.shared = joined.shared;
    const ops::RowSelection predicting(joined.predicting, std::ssize(joined.rows.ids), device);
    ResidualStream answers(
        predicting(run_layers(Side::target, joined.rows, std::move(context), pass, {}).sum()));
    return finish(Side::target, answers);
  }

  [[nodiscard]] ResidualStream run_layers(Side side, const Sequences& own, LayerContext of_stack,
                                          const Pass& pass, const at::Tensor& memory) const {
    const auto context = std::make_shared<const LayerContext>(std::move(of_stack));
    ResidualStream stream(embed(side, own, context->dropout));
    for (std::int64_t index = 0; const Layer& layer : stacks_[side].layers) {
      const auto run_layer = [&layer, context, of_source = pass.dropout.source](
                                 ResidualStream& through, const at::Tensor& source) {
        layer.forward(through, *context,
                      source.defined() ? layer.project_source(source, of_source) : at::Tensor());
      };
      const bool is_idle = index++ < idle_layers()[side];
      if (!pass.recomputes || is_idle) {
        run_layer(stream, memory);
        continue;
      }
      stream = ResidualStream(
          ops::recomputed({stream.sum(), memory}, [run_layer](const ops::Operands& inputs) {
            ResidualStream alone(inputs[0]);
            run_layer(alone, inputs[1]);
            return alone.sum();
          }));
    }
    return stream;
  }

  BothSides<Stack> stacks_;
  mutable std::optional<SinusoidalPositions> rotary_angles_;
};

}  // namespace

std::unique_ptr<Model> make_transformer(const ModelSpec& spec, BothSides<TokenId> vocabulary_sizes,
                                        at::ScalarType compute_type, at::Device device) {
  return std::make_unique<Transformer>(spec, vocabulary_sizes, compute_type, device);
}

std::uint64_t transformer_pass_bytes(const PassMemory& pass, const MicroBatchShape& pairs,
                                     PassKind kind) {
  const ModelSpec& spec = pass.model;
  // It does not count on a start that the prompts share, which depends on their tokens.
  const MicroBatchShape shape = spec.is_language_model() ? pairs.joined() : pairs;
  const std::uint64_t loss_rows = StackSizes(pass, pairs, Side::target).rows;
  const bool trains = kind != PassKind::scoring;
  const StackSizes source(pass, shape, Side::source);
  const StackSizes target(pass, shape, Side::target);
  const LayerBytes encoder =
      spec.is_language_model() ? LayerBytes() : Layer::bytes(pass, source, nullptr);
  const LayerBytes decoder =
      Layer::bytes(pass, target, spec.is_language_model() ? nullptr : &source);

  // At any time, a back end may hold vectors with an entry for each row, and the gradient of the
  // largest weight in two types.
  std::uint64_t loose =
      pass.footprint.loss_vectors * BlockPool::rounded(shape.target_rows * sizeof(float));
  if (trains && pass.footprint.copies_weight_gradients) {
    loose +=
        pass.width() * (pass.element() + sizeof(float)) *
        std::max({pass.target_vocabulary, 3 * static_cast<std::uint64_t>(spec.attention_width()),
                  static_cast<std::uint64_t>(spec.feed_forward.width)});
  }
  // A narrow weight is widened while it is used. Without gradients, its result exists twice.
  std::uint64_t widening = 0;
  if (pass.widens_weights) {
    const auto widest =
        static_cast<std::uint64_t>(std::max(3 * spec.attention_width(), spec.feed_forward.width));
    widening += BlockPool::rounded(widest * pass.width() * pass.element());
    if (!trains)
      widening += BlockPool::rounded(std::max(source.rows, target.rows) * widest * pass.element());
    // Dividing 16-bit rows by their fp32 scales copies a block twice.
    if (pass.compute_type != at::kFloat) {
      widening += 2 * sizeof(float) *
                  std::min<std::uint64_t>(widest * pass.width(), ops::Parameter::kWidenedBlock);
    }
  }
  // The encoder's output lasts from there on, and the tables of positions through the pass.
  const std::uint64_t memory = source.stream + source.narrow;
  const auto heads = static_cast<std::uint64_t>(spec.attention.heads);
  const std::uint64_t positions =
      (spec.attention.rotary ? (source.stream + target.stream) / heads : 0) +
      (SinusoidalPositions::kKeptPositions * pass.width() * sizeof(float));
  // What is in flight in each of its three phases. In training, that includes memory's gradient.
  const std::uint64_t scratch =
      pass.footprint.attention_bytes(pass.attention(shape)) + loose + widening;
  const std::uint64_t encoding = encoder.in_flight + scratch;
  // The guided alignment loss runs between two ops. In training, it and the attention have each
  // made gradients of the queries, keys and values.
  const std::uint64_t attended = pass.guided_heads == 0 ? 0 : target.heads + (2 * source.heads);
  const std::uint64_t guiding = attended == 0 ? 0
                                              : (2 * target.stream) + target.narrow +
                                                    ((trains ? 2 : 1) * attended) + loose +
                                                    guide_scratch_bytes(pass, shape);
  const std::uint64_t decoding =
      std::max(decoder.in_flight + scratch, guiding) + (trains ? memory : 0);
  const std::uint64_t loss =
      target.stream + (2 * target.narrow) + pass.logit_bytes(loss_rows, kind) + loose;
  if (!trains) {
    // Nothing holds a layer's input once its first branch has been added. That saves a stream,
    // unless the copies that rotation makes take its place.
    const std::uint64_t saved = spec.attention.rotary ? 0 : 1;
    return positions + std::max({encoding - (saved * source.stream),
                                 memory + decoding - (saved * target.stream), memory + loss});
  }
  // An embedding norm keeps its input, and a back end may keep the mask of the dropout after it.
  const std::uint64_t embedded =
      (source.stream + target.stream) / 4 * (pass.footprint.stores_masks ? 6 : 4);
  // An attention that pads keeps copies, so the guide alone holds on to its inputs.
  const std::uint64_t guided = target.padded == 0 ? 0 : attended;
  const std::uint64_t always = memory + positions + (spec.embedding_norm ? embedded : 0);

  // Idle layers keep nothing.
  const auto encoders = static_cast<std::uint64_t>(spec.encoder_layers - pass.idle_layers.source);
  const auto decoders = static_cast<std::uint64_t>(spec.decoder_layers - pass.idle_layers.target);
  const std::uint64_t output = target.stream + target.narrow;
  if (kind == PassKind::training) {
    return always + (encoders * encoder.kept) +
           std::max(encoding,
                    (decoders * decoder.kept) + guided + output + std::max(decoding, loss));
  }
  // Each layer keeps its input, and one at a time runs again.
  return always + (encoders * source.stream) +
         std::max(source.stream + (encoders == 0 ? 0 : encoder.kept) + encoding,
                  (decoders * target.stream) + output +
                      std::max(target.stream + decoder.kept + guided + decoding, loss));
}

}  // namespace onmt
