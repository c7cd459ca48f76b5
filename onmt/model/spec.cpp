#include "onmt/model/spec.h"

#include <fmt/format.h>

#include "data/base/errors.h"
#include "onmt/log/log.h"
#include "onmt/options/common_options.h"
#include "onmt/model/size_options.h"
#include "data/options/settings.h"

namespace onmt {
namespace {

constexpr std::int64_t kRotary = -1;
constexpr std::int64_t kDefaultEmbeddingSize = 500;

std::int64_t hidden_size(const Settings& settings) {
  const std::int64_t encoder = settings.integer("enc_hid_size");
  const std::int64_t decoder = settings.integer("dec_hid_size");
  if (encoder == decoder) return encoder;
  throw UsageError(fmt::format("enc_hid_size {} must equal dec_hid_size {}; hidden_size sets both",
                               encoder, decoder));
}

std::optional<std::int64_t> embedding_size(const Settings& settings, Side side) {
  const std::string key = side_name(side) + "_word_vec_size";
  return settings.has(key) ? std::optional(settings.integer(key)) : std::nullopt;
}

void read_rnn(const Settings& settings, ModelSpec& model) {
  RnnOptions rnn{
      .cell = value_named<RnnCell>(settings.text("rnn_type")),
      .is_bidirectional = settings.text("encoder_type") == "brnn" || settings.boolean("brnn"),
      .feeds_input = settings.boolean("input_feed"),
      .has_bridge = settings.boolean("bridge"),
      .attention = value_named<GlobalAttention>(settings.text("global_attention"))};
  for (const Side side : kSides)
    rnn.embedding_sizes[side] = embedding_size(settings, side).value_or(kDefaultEmbeddingSize);
  model.rnn = rnn;
  warn_of_idle(settings,
               "heads transformer_ff norm_position layer_norm norm_eps pos_ffn_activation_fn "
               "add_qkvbias add_final_linear_bias add_ffnbias max_relative_positions "
               "attention_dropout activation_dropout",
               "the model is an RNN; set encoder_type and decoder_type for a Transformer");
}

void read_positions(const Settings& settings, ModelSpec& model) {
  const std::int64_t relative = settings.integer("max_relative_positions");
  if (relative == 0) {
    if (!model.sinusoidal_positions)
      log::warning("This Transformer cannot see word order; set position_encoding: true");
    return;
  }
  if (model.sinusoidal_positions && settings.origin("position_encoding") >= Origin::recipe)
    throw UsageError("set position_encoding or max_relative_positions, not both");
  model.sinusoidal_positions = false;
  if (relative != kRotary) {
    model.max_relative_position = relative;
    return;
  }
  const std::int64_t width = settings.integer("rotary_dim");
  model.rotary = {.interleaves = settings.boolean("rotary_interleave"),
                  .theta = settings.real("rotary_theta"),
                  .width = width > 0 ? width : model.hidden_size / model.heads};
}

void read_transformer(const Settings& settings, ModelSpec& model) {
  model.heads = settings.integer("heads");
  model.feed_forward_size = settings.integer("transformer_ff");
  model.pre_norm = settings.text("norm_position") == "pre";
  model.norm = value_named<NormKind>(settings.text("layer_norm"));
  model.norm_epsilon = settings.real("norm_eps");
  const std::string& activation = settings.text("pos_ffn_activation_fn");
  model.activation =
      activation == "silu" ? Activation::gated_swish : value_named<Activation>(activation);
  model.attention_bias = settings.boolean("add_qkvbias");
  model.attention_output_bias = settings.has("add_final_linear_bias")
                                    ? settings.boolean("add_final_linear_bias")
                                    : model.attention_bias;
  model.feed_forward_bias = settings.boolean("add_ffnbias");
  read_positions(settings, model);
  for (const Side side : kSides) {
    const std::int64_t size = embedding_size(settings, side).value_or(model.hidden_size);
    if (size == model.hidden_size) continue;
    throw UsageError(fmt::format("word_vec_size {} must equal hidden_size {} in a Transformer",
                                 size, model.hidden_size));
  }
  warn_of_idle(settings, "rnn_type brnn input_feed bridge global_attention",
               "the model is a Transformer");
}

std::string rnn_contradiction(const ModelSpec& model, const RnnOptions& rnn) {
  if (model.encoder_layers != model.decoder_layers) {
    return fmt::format(
        "enc_layers {} must equal dec_layers {} in an RNN, whose decoder starts from the encoder's "
        "states",
        model.encoder_layers, model.decoder_layers);
  }
  if (rnn.is_bidirectional && model.hidden_size % 2 != 0)
    return fmt::format("hidden_size {} must be even for brnn", model.hidden_size);
  if (model.share_embeddings && rnn.embedding_sizes.source != rnn.embedding_sizes.target)
    return "share_embeddings needs src_word_vec_size to equal tgt_word_vec_size";
  if (model.tie_output && rnn.embedding_sizes.target != model.hidden_size)
    return "share_decoder_embeddings needs tgt_word_vec_size to equal hidden_size";
  return "";
}

}  // namespace

std::string ModelSpec::summary() const {
  const std::string kind =
      rnn ? (rnn->is_bidirectional ? "bidirectional " : "") + name_of(rnn->cell) : "Transformer";
  return fmt::format("{} with {} + {} layers of width {}", kind, encoder_layers, decoder_layers,
                     hidden_size);
}

std::string ModelSpec::contradiction() const {
  for (const Side side : kSides) {
    const std::int64_t width = embedding_size(side);
    if (std::min({width, hidden_size, encoder_layers, decoder_layers, heads, feed_forward_size}) <
        1)
      return "its sizes must be positive";
    if (sinusoidal_positions && sinusoid_order != SinusoidOrder::interleaved &&
        (width % 2 != 0 || width < 4)) {
      return fmt::format("{} needs an even width of at least 4, not {}", name_of(sinusoid_order),
                         width);
    }
  }
  if (rnn) return rnn_contradiction(*this, *rnn);
  if (hidden_size % heads != 0)
    return fmt::format("hidden_size {} must be a multiple of heads {}", hidden_size, heads);
  if (rotary &&
      (rotary->width < 2 || rotary->width % 2 != 0 || rotary->width > hidden_size / heads)) {
    return fmt::format("rotary_dim is {}, but must be even and at most a head's width, {}",
                       rotary->width, hidden_size / heads);
  }
  return "";
}

ModelSpec read_model_spec(const Settings& given) {
  const Settings settings = with_sizes_by_side(given);
  const bool is_transformer = settings.text("encoder_type") == "transformer";
  if (is_transformer != (settings.text("decoder_type") == "transformer")) {
    throw UsageError(fmt::format(
        "encoder_type is {} and decoder_type is {}; set both to transformer, or neither",
        settings.text("encoder_type"), settings.text("decoder_type")));
  }
  ModelSpec model{
      .encoder_layers = settings.integer("enc_layers"),
      .decoder_layers = settings.integer("dec_layers"),
      .hidden_size = hidden_size(settings),
      .sinusoidal_positions = settings.boolean("position_encoding"),
      .sinusoid_order = value_named<SinusoidOrder>(settings.text("position_encoding_type")),
      .share_embeddings = settings.boolean("share_embeddings"),
      .tie_output = settings.boolean("share_decoder_embeddings"),
      .output_bias = settings.boolean("generator_bias")};
  (is_transformer ? read_transformer : read_rnn)(settings, model);
  if (!model.sinusoidal_positions) {
    warn_of_idle(settings, "position_encoding_type", "position_encoding is off");
    model.sinusoid_order = {};
  }
  if (!model.rotary) {
    warn_of_idle(settings, "rotary_interleave rotary_theta rotary_dim",
                 "it is for a Transformer with max_relative_positions: -1");
  }
  if (const std::string reason = model.contradiction(); !reason.empty()) throw UsageError(reason);
  if (model.share_embeddings && !settings.boolean("share_vocab"))
    throw UsageError("share_embeddings needs share_vocab, in preprocessing too");
  return model;
}

InitOptions init_options(const Settings& settings) {
  const double spread = settings.real("param_init");
  const bool wants_xavier = settings.boolean("param_init_glorot") || spread == 0;
  const std::string name =
      settings.text_or("param_init_method", wants_xavier ? "xavier_uniform" : "uniform");
  if (name != "xavier_uniform")
    warn_of_idle(settings, "param_init_glorot", "param_init_method overrides it");
  if (spread == 0 && (name == "uniform" || name == "normal"))
    throw UsageError(fmt::format("param_init_method {} needs a param_init above 0", name));
  return {.method = value_named<InitMethod>(name), .spread = spread};
}

}  // namespace onmt
