#include "onmt/model/transformer/layer.h"

#include <ATen/ops/cat.h>
#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "onmt/model/lora/lora.h"
#include "onmt/model/model.h"
#include "onmt/model/transformer/guided_alignment.h"
#include "onmt/ops/ops.h"
#include "onmt/runtime/block_pool.h"

namespace onmt {
namespace {

// Each sublayer has two dropout sites: one inside it, then one on its output. A layer has the sites
// of three sublayers, also in the encoder. Site 0 of a stack is that of its embeddings.
constexpr std::uint32_t kSitesPerSublayer = 2;

std::uint64_t round_up(std::uint64_t count, std::uint64_t multiple) {
  return (count + multiple - 1) / multiple * multiple;
}

ops::Smooth smooth_function(Activation activation) {
  using enum Activation;
  if (activation == gelu || activation == gated_gelu) return ops::Smooth::gelu;
  return activation == swish || activation == gated_swish ? ops::Smooth::swish
                                                          : ops::Smooth::gelu_tanh;
}

// Attention keeps an input in the layout that it works in.
std::uint64_t attention_input_bytes(const StackSizes& sizes) {
  return std::max(sizes.heads, sizes.padded);
}

// What either attention keeps on the side of its queries: those, its result, and their adapters.
std::uint64_t query_bytes(const PassMemory& pass, const StackSizes& sizes) {
  return attention_input_bytes(sizes) + sizes.padded + sizes.heads +
         adapter_bytes(pass, LayerMatrix::query, sizes.rows, sizes.narrow) +
         adapter_bytes(pass, LayerMatrix::output, sizes.rows, sizes.heads);
}

// What an attention sublayer keeps for the backward pass on the side of its keys and values.
std::uint64_t key_value_bytes(const PassMemory& pass, const StackSizes& sizes) {
  // A back end that can pad has no shared heads, and gets copies.
  const bool copies = pass.footprint.padded_head_multiple != 0;
  return (2 * (copies ? attention_input_bytes(sizes) : sizes.keys)) +
         adapter_bytes(pass, LayerMatrix::keys, sizes.rows, sizes.narrow) +
         adapter_bytes(pass, LayerMatrix::values, sizes.rows, sizes.narrow);
}

}  // namespace

void ResidualStream::add(at::Tensor branch, ops::Dropout dropout) {
  stream_ = sum();
  branch_ = std::move(branch);
  dropout_ = std::move(dropout);
}

const at::Tensor& ResidualStream::sum() {
  if (branch_.defined()) stream_ = ops::add_residual(stream_, std::exchange(branch_, {}), dropout_);
  return stream_;
}

at::Tensor ResidualStream::normalized(const ops::Norm& norm, double epsilon, at::ScalarType type) {
  if (!branch_.defined()) return ops::layer_norm(stream_, norm, epsilon, type);
  ops::Normalized both =
      ops::add_and_normalize(stream_, std::exchange(branch_, {}), dropout_, norm, epsilon, type);
  stream_ = std::move(both.stream);
  return std::move(both.output);
}

StackSizes::StackSizes(const PassMemory& pass, const MicroBatchShape& shape, Side side)
    : rows(round_up(side == Side::source ? shape.source_rows : shape.target_rows,
                    pass.footprint.row_multiple(pass.compute_type))),
      longest(side == Side::source ? shape.longest_source : shape.longest_target),
      slots(shape.pairs * longest),
      stream(matrix(pass.width() * sizeof(float))),
      narrow(matrix(pass.width() * pass.element())),
      heads(matrix(static_cast<std::uint64_t>(pass.model.attention_width()) * pass.element())),
      keys(matrix(static_cast<std::uint64_t>(pass.model.key_width()) * pass.element())),
      padded_head(pass.attention(shape).padded_heads == 0
                      ? 0
                      : round_up(static_cast<std::uint64_t>(pass.model.head_width()),
                                 pass.footprint.padded_head_multiple)),
      padded(padded_head == 0 ? 0
                              : BlockPool::rounded(
                                    slots * static_cast<std::uint64_t>(pass.model.attention.heads) *
                                    padded_head * pass.element())) {}

std::uint64_t StackSizes::matrix(std::uint64_t row_bytes) const {
  return BlockPool::rounded(rows * row_bytes);
}

// What all kinds share: the norm, the dropout and the residual connection around a branch.
// Members are declared in the order of their parameters, which checkpoints and optimizers follow.
class Layer::Sublayer {
 public:
  struct Bytes {
    std::uint64_t kept = 0;
    // Short-lived. Of a layer's sublayers, only the largest `widest` counts, but each `beside`.
    std::uint64_t widest = 0;
    std::uint64_t beside = 0;
  };

 protected:
  Sublayer(ParameterSet& parameters, const ModelSpec& spec, const std::string& name,
           std::uint32_t first_site)
      : norm_spec_(spec.norm),
        compute_type_(parameters.compute_type()),
        first_site_(first_site),
        norm_(parameters.add_norm(name + ".norm", spec.hidden_size, spec.norm.kind)) {}

  template <class Branch>
  void wrap(ResidualStream& stream, const SequenceDropout& dropout, const Branch& branch) const {
    const ops::Dropout mask = dropout.residual(first_site_ + 1);
    if (norm_spec_.is_pre()) {
      stream.add(branch(stream.normalized(norm_, epsilon(), compute_type_)), mask);
      return;
    }
    stream.add(branch(stream.sum()), mask);
    stream = ResidualStream(stream.normalized(norm_, epsilon(), at::kFloat));
  }

  // That keeps the inputs of the norm and of the branch's first gemm. A back end may add the
  // dropout mask, the norm's two statistics for each row, and attention's for each slot.
  static std::uint64_t wrap_bytes(const PassMemory& pass, const StackSizes& sizes) {
    const ops::Footprint& footprint = pass.footprint;
    const std::uint64_t inputs = sizes.stream + sizes.narrow;
    if (!footprint.stores_masks && !footprint.stores_statistics) return inputs;
    const auto heads = static_cast<std::uint64_t>(pass.model.attention.heads);
    const std::uint64_t queries =
        footprint.stores_masks || sizes.padded_head != 0 ? sizes.slots : sizes.rows;
    return inputs + (footprint.stores_masks ? sizes.matrix(pass.width()) : 0) +
           (2 * sizes.matrix(sizeof(float))) +
           BlockPool::rounded(queries * (heads + 4) * sizeof(float));
  }

  static ops::Linear add_attention_output(ParameterSet& parameters, const ModelSpec& spec,
                                          const std::string& name) {
    return parameters.add_linear(name, ParameterRole::weight, spec.hidden_size,
                                 spec.attention_width(), spec.attention.has_output_bias);
  }

  [[nodiscard]] std::uint32_t inner_site() const { return first_site_; }
  [[nodiscard]] double epsilon() const { return norm_spec_.epsilon; }

 private:
  NormSpec norm_spec_;
  at::ScalarType compute_type_;
  std::uint32_t first_site_;
  ops::Norm norm_;
};

class Layer::SelfAttention : public Sublayer {
 public:
  SelfAttention(ParameterSet& parameters, const ModelSpec& spec, const std::string& name,
                std::uint32_t first_site, bool has_window)
      : Sublayer(parameters, spec, name, first_site),
        query_key_value_(
            parameters.add_linear(name + ".query_key_value", ParameterRole::query_key_value,
                                  spec.attention_width() + (2 * spec.key_width()), spec.hidden_size,
                                  spec.attention.has_bias, spec.heads_per_key() == 1 ? 3 : 1)),
        output_(add_attention_output(parameters, spec, name + ".output")),
        projection_rows_(spec.projection_rows()),
        has_window_(has_window) {
    if (const auto count = static_cast<std::int64_t>(spec.relative_positions()); count > 0) {
      relative_positions_ = parameters.add(name + ".distances.weight", ParameterRole::table,
                                           {count, spec.head_width()});
    }
    if (spec.attention.qk_norm) {
      query_norm_ = parameters.add_norm(name + ".query_norm", spec.head_width(), NormKind::rms);
      key_norm_ = parameters.add_norm(name + ".key_norm", spec.head_width(), NormKind::rms);
    }
  }

  // `cache` is used only in decoding.
  void forward(ResidualStream& stream, const LayerContext& context, const at::Tensor& cache) const {
    wrap(stream, context.dropout, [&](const at::Tensor& input) {
      at::Tensor projected = adapted_linear(input, query_key_value_, context.dropout);
      if (query_norm_.gain != nullptr) projected = normalize_heads(projected);
      if (context.rotation) projected = ops::rotate(projected, *context.rotation);
      return adapted_linear(attend(projected, context, cache), output_, context.dropout);
    });
  }

  static Bytes bytes(const PassMemory& pass, const StackSizes& sizes) {
    const std::uint64_t relative = relative_bytes(pass, sizes);
    const std::uint64_t rotating = pass.model.attention.rotary ? sizes.heads : 0;
    const Bytes norms = head_norm_bytes(pass, sizes);
    // The projections exist twice while a shared start is expanded, or shared heads are copied.
    const std::uint64_t expanding = pass.model.is_language_model() ? projection_bytes(sizes) : 0;
    const std::uint64_t window = window_bytes(pass, sizes);
    return {.kept = wrap_bytes(pass, sizes) + query_bytes(pass, sizes) +
                    key_value_bytes(pass, sizes) + relative + window + norms.kept,
            // The three projections; or those padded, and their gradients.
            .widest = std::max({projection_bytes(sizes) + rotating + expanding,
                                (6 * sizes.padded) + relative + window + expanding, norms.widest})};
  }

 private:
  static std::uint64_t projection_bytes(const StackSizes& sizes) {
    return sizes.heads + (2 * sizes.keys);
  }

  // Each head of a query or a key becomes a row of its norm's input.
  [[nodiscard]] at::Tensor normalize_heads(const at::Tensor& projected) const {
    const auto normalize = [&](const at::Tensor& part, const ops::Norm& norm) {
      const at::Tensor heads =
          part.to(at::kFloat).contiguous().view({-1, norm.gain->value.size(0)});
      return ops::layer_norm(heads, norm, epsilon(), part.scalar_type()).view(part.sizes());
    };
    const std::vector<at::Tensor> parts = projected.split_with_sizes(projection_rows_, 1);
    return at::cat({normalize(parts[0], query_norm_), normalize(parts[1], key_norm_), parts[2]}, 1);
  }

  // Both norms keep their input in fp32, and on some back ends also its normalised form and a
  // statistic for each head. The projections exist twice while they are joined again.
  static Bytes head_norm_bytes(const PassMemory& pass, const StackSizes& sizes) {
    if (!pass.model.attention.qk_norm) return {};
    const auto heads = static_cast<std::uint64_t>(pass.model.attention.heads);
    std::uint64_t stored =
        pass.footprint.stores_statistics ? sizes.matrix(2 * heads * sizeof(float)) : 0;
    const std::uint64_t wide =
        sizes.matrix(static_cast<std::uint64_t>(pass.model.attention_width()) * sizeof(float));
    if (pass.footprint.stores_masks) stored += wide + sizes.matrix(heads * sizeof(float));
    const auto sharing = static_cast<std::uint64_t>(pass.model.heads_per_key());
    return {.kept = (wide + stored) * (sharing + 1) / sharing,
            .widest = (2 * projection_bytes(sizes)) + (2 * stored)};
  }

  [[nodiscard]] at::Tensor attend(const at::Tensor& projected, const LayerContext& context,
                                  const at::Tensor& cache) const {
    const ops::Parameter* positions =
        relative_positions_ != nullptr ? relative_positions_ : context.position_biases;
    if (context.cached == nullptr) {
      const std::optional<SharedStart>& shared = context.shared;
      const at::Tensor attended =
          ops::self_attention(shared ? shared->expand(projected) : projected,
                              has_window_ ? context.windowed : context.self,
                              context.dropout.attention(inner_site()), positions);
      return shared ? shared->contract(attended) : attended;
    }
    ops::store_in_cache(cache, context.cached->new_rows, projected);
    return ops::cached_attention(
        projected, cache, has_window_ ? context.cached->windowed : context.cached->self, positions);
  }

  // With relative positions, padded attention keeps whole matrices of scores and copies of its
  // inputs in fp32, and two matrices of indices.
  static std::uint64_t relative_bytes(const PassMemory& pass, const StackSizes& sizes) {
    const std::uint64_t count = pass.model.relative_positions();
    if (pass.model.attention.max_relative_position == 0 || sizes.padded_head == 0) return 0;
    const auto heads = static_cast<std::uint64_t>(pass.model.attention.heads);
    const std::uint64_t per_query = (3 * sizes.longest) + (2 * count) + (3 * sizes.padded_head);
    return BlockPool::rounded(sizes.slots * heads * per_query * sizeof(float)) +
           (2 * BlockPool::rounded(sizes.longest * sizes.longest * sizeof(std::int64_t)));
  }

  // Padded attention takes a window as a mask, which it keeps as numbers.
  static std::uint64_t window_bytes(const PassMemory& pass, const StackSizes& sizes) {
    const auto window = static_cast<std::uint64_t>(pass.model.attention.window);
    if (window == 0 || sizes.longest <= window || sizes.padded_head == 0) return 0;
    return BlockPool::rounded(sizes.longest * sizes.longest * (1 + sizeof(float)));
  }

  ops::Linear query_key_value_;
  ops::Linear output_;
  std::array<std::int64_t, 3> projection_rows_;
  bool has_window_;
  const ops::Parameter* relative_positions_ = nullptr;
  ops::Norm query_norm_;  // Neither has a gain without qk_norm.
  ops::Norm key_norm_;
};

class Layer::Ssru : public Sublayer {
 public:
  Ssru(ParameterSet& parameters, const ModelSpec& spec, const std::string& name,
       std::uint32_t first_site)
      : Sublayer(parameters, spec, name, first_site),
        candidate_gate_(parameters.add_linear(name + ".candidate_gate",
                                              ParameterRole::query_key_value, 2 * spec.hidden_size,
                                              spec.hidden_size, /*has_bias=*/true, 2)) {}

  // `cache` is used only in decoding.
  void forward(ResidualStream& stream, const LayerContext& context, const at::Tensor& cache) const {
    wrap(stream, context.dropout, [&](const at::Tensor& input) {
      const at::Tensor projected = ops::linear(input, candidate_gate_);
      return context.cached == nullptr
                 ? ops::ssru(projected, context.self)
                 : ops::cached_ssru(projected, cache, context.cached->previous_rows,
                                    context.cached->new_rows);
    });
  }

  static Bytes bytes(const PassMemory& pass, const StackSizes& sizes) {
    if (!pass.footprint.pads_ssru) {
      return {.kept = wrap_bytes(pass, sizes) + (2 * sizes.narrow) + sizes.stream,
              .widest = (2 * sizes.narrow) + sizes.stream};
    }
    // The candidates and gates, the gates' sigmoid and the cells' ReLU are whole matrices. The
    // cells, and the two gradients of each step, are a tensor for each step.
    const std::uint64_t row = pass.width() * sizeof(float);
    const std::uint64_t whole = BlockPool::rounded(sizes.slots * row);
    const std::uint64_t steps =
        sizes.longest * BlockPool::rounded(sizes.slots / sizes.longest * row);
    return {.kept = wrap_bytes(pass, sizes) + (4 * whole) + steps,
            .widest = (4 * whole) + (2 * steps)};
  }

 private:
  ops::Linear candidate_gate_;
};

class Layer::CrossAttention : public Sublayer {
 public:
  CrossAttention(ParameterSet& parameters, const ModelSpec& spec, const std::string& name,
                 std::uint32_t first_site, std::int64_t layer)
      : Sublayer(parameters, spec, name, first_site),
        layer_(layer),
        query_(add_projections(parameters, spec, name + ".query", 1)),
        key_value_(add_projections(parameters, spec, name + ".key_value", 2)),
        output_(add_attention_output(parameters, spec, name + ".output")) {}

  [[nodiscard]] at::Tensor project(const at::Tensor& memory, const SequenceDropout& dropout) const {
    return adapted_linear(memory, key_value_, dropout);
  }

  void forward(ResidualStream& stream, const LayerContext& context, const at::Tensor& key_values,
               at::Tensor* source_query) const {
    wrap(stream, context.dropout, [&](const at::Tensor& input) {
      at::Tensor query = adapted_linear(input, query_, context.dropout);
      if (context.guide && context.guide->layer == layer_)
        query = guide_attention(query, key_values, context.cross, context.guide);
      if (source_query != nullptr) *source_query = query;
      const at::Tensor attended =
          context.cached != nullptr
              ? ops::cached_attention(query, key_values, context.cached->cross)
              : ops::attention(query, key_values, context.cross,
                               context.dropout.attention(inner_site()));
      return adapted_linear(attended, output_, context.dropout);
    });
  }

  static Bytes bytes(const PassMemory& pass, const StackSizes& sizes, const StackSizes& source) {
    // After post-norm the encoder's output is fp32, and each layer casts it for itself.
    const bool casts_source = !pass.model.norm.is_pre() && pass.element() != sizeof(float);
    return {.kept = wrap_bytes(pass, sizes) + query_bytes(pass, sizes) +
                    key_value_bytes(pass, source) + (casts_source ? source.narrow : 0),
            // The keys and values or their gradients, and a padded copy.
            .beside = (2 * attention_input_bytes(source)) + (2 * source.padded)};
  }

 private:
  // Input projections, `stacked` in one weight.
  static ops::Linear add_projections(ParameterSet& parameters, const ModelSpec& spec,
                                     const std::string& name, std::int64_t stacked) {
    return parameters.add_linear(name, ParameterRole::query_key_value,
                                 stacked * spec.attention_width(), spec.hidden_size,
                                 spec.attention.has_bias, stacked);
  }

  std::int64_t layer_;
  ops::Linear query_;
  ops::Linear key_value_;
  ops::Linear output_;
};

class Layer::FeedForward : public Sublayer {
 public:
  FeedForward(ParameterSet& parameters, const ModelSpec& spec, const std::string& name,
              std::uint32_t first_site)
      : Sublayer(parameters, spec, name, first_site), activation_(spec.feed_forward.activation) {
    const auto add = [&](const char* part, std::int64_t out, std::int64_t in) {
      return parameters.add_linear(name + part, ParameterRole::weight, out, in,
                                   spec.feed_forward.has_bias);
    };
    inner_ = add(".inner", spec.feed_forward.width, spec.hidden_size);
    outer_ = add(".outer", spec.hidden_size, spec.feed_forward.width);
    if (spec.feed_forward.is_gated())
      up_projection_ = add(".factor", spec.feed_forward.width, spec.hidden_size);
  }

  void forward(ResidualStream& stream, const SequenceDropout& dropout) const {
    wrap(stream, dropout, [&](const at::Tensor& input) {
      return activation_ == Activation::relu ? with_relu(input, dropout)
                                             : with_smooth_activation(input, dropout);
    });
  }

  static Bytes bytes(const PassMemory& pass, const StackSizes& sizes) {
    const FeedForwardSpec& spec = pass.model.feed_forward;
    const auto width = static_cast<std::uint64_t>(spec.width);
    const std::uint64_t hidden = sizes.matrix(width * pass.element());
    const std::uint64_t adapters =
        adapter_bytes(pass, LayerMatrix::inner, sizes.rows, sizes.narrow) +
        adapter_bytes(pass, LayerMatrix::outer, sizes.rows, hidden) +
        adapter_bytes(pass, LayerMatrix::up_projection, sizes.rows, sizes.narrow);
    // The outer gemm's input, and the activation's unless that is fused into the gemms.
    std::uint64_t inside = hidden;
    if (spec.activation != Activation::relu || adapters > 0 || pass.widens_weights)
      inside += hidden;
    if (spec.is_gated()) inside += (pass.footprint.keeps_gate ? 2 : 1) * hidden;
    if (pass.footprint.stores_masks) inside += hidden + sizes.matrix(width);
    // With LoRA anywhere, an adapter's result and its sum with the gemm's are in flight. Here they
    // are wider, and dropout adds copies in fp32 if the compute type is another.
    std::uint64_t adapting = pass.lora ? 2 * sizes.narrow : 0;
    if (adapters > 0 && pass.element() != sizeof(float)) adapting = 4 * hidden;
    return {
        .kept = wrap_bytes(pass, sizes) + inside + adapters, .widest = inside, .beside = adapting};
  }

 private:
  [[nodiscard]] at::Tensor with_relu(const at::Tensor& input,
                                     const SequenceDropout& dropout) const {
    const ops::Dropout mask = dropout.activation(inner_site());
    const auto is_plain = [](const ops::Linear& layer) {
      return layer.weight->adapters.empty() && !layer.weight->needs_widening();
    };
    if (is_plain(inner_) && is_plain(outer_)) return ops::feed_forward(input, inner_, outer_, mask);
    const at::Tensor activated = adapted_linear(input, inner_, dropout).relu();
    return adapted_linear(
        mask.is_active() ? ops::drop_out(activated.to(at::kFloat), mask) : activated, outer_,
        dropout);
  }

  [[nodiscard]] at::Tensor with_smooth_activation(const at::Tensor& input,
                                                  const SequenceDropout& dropout) const {
    const ops::Dropout mask = dropout.activation(inner_site());
    const at::Tensor cast = input.to(inner_.compute_type());
    const at::Tensor activated = ops::activate(adapted_linear(cast, inner_, dropout),
                                               up_projection_.weight == nullptr
                                                   ? at::Tensor()
                                                   : adapted_linear(cast, up_projection_, dropout),
                                               smooth_function(activation_), mask);
    return adapted_linear(activated, outer_, dropout);
  }

  Activation activation_;
  ops::Linear inner_;
  ops::Linear outer_;
  ops::Linear up_projection_;  // Only if it is gated: its result multiplies the activation.
};

Layer::Layer(ParameterSet& parameters, const ModelSpec& spec, Side side, std::uint32_t index) {
  const std::string name = fmt::format("{}.layers.{}", stack_name(side), index);
  const auto first_site = [&](std::uint32_t sublayer) {
    return 1 + (((3 * index) + sublayer) * kSitesPerSublayer);
  };
  if (spec.has_ssru(side)) {
    ssru_ = std::make_unique<Ssru>(parameters, spec, name + ".ssru", first_site(0));
  } else {
    self_ = std::make_unique<SelfAttention>(parameters, spec, name + ".self_attention",
                                            first_site(0), spec.has_window(index));
  }
  if (side == Side::target && !spec.is_language_model()) {
    cross_ = std::make_unique<CrossAttention>(parameters, spec, name + ".cross_attention",
                                              first_site(1), index);
  }
  feed_forward_ =
      std::make_unique<FeedForward>(parameters, spec, name + ".feed_forward", first_site(2));
}

Layer::~Layer() = default;

at::Tensor Layer::project_source(const at::Tensor& memory, const SequenceDropout& dropout) const {
  if (!cross_) throw std::logic_error("an encoder layer does not attend to a source");
  return cross_->project(memory, dropout);
}

void Layer::forward(ResidualStream& stream, const LayerContext& context,
                    const at::Tensor& key_values, at::Tensor* source_query) const {
  if (self_) self_->forward(stream, context, key_values);
  if (ssru_) ssru_->forward(stream, context, key_values);
  if (cross_) cross_->forward(stream, context, key_values, source_query);
  feed_forward_->forward(stream, context.dropout);
}

LayerBytes Layer::bytes(const PassMemory& pass, const StackSizes& own, const StackSizes* source) {
  const bool has_ssru = source != nullptr && pass.model.has_ssru(Side::target);
  Sublayer::Bytes all;
  for (const Sublayer::Bytes& each :
       {has_ssru ? Ssru::bytes(pass, own) : SelfAttention::bytes(pass, own),
        FeedForward::bytes(pass, own),
        source == nullptr ? Sublayer::Bytes() : CrossAttention::bytes(pass, own, *source)}) {
    all = {.kept = all.kept + each.kept,
           .widest = std::max(all.widest, each.widest),
           .beside = all.beside + each.beside};
  }
  // Around any sublayer, three residual streams and a branch's input and output may be alive.
  return {.kept = all.kept,
          .in_flight = (3 * own.stream) + (2 * own.narrow) + all.widest + all.beside};
}

}  // namespace onmt
