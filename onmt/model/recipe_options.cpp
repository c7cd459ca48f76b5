// Reads a ModelSpec from a recipe, with the rules by which its options depend on each other.
#include <fmt/format.h>

#include <array>

#include "data/base/errors.h"
#include "data/base/json.h"
#include "onmt/log/log.h"
#include "onmt/model/spec_options.h"
#include "onmt/options/recipe.h"
#include "transforms/text/prompt.h"

namespace onmt {
namespace {

// each other.

void complete_rnn(const Settings& settings, RnnSpec& rnn) {
  if (settings.boolean("brnn")) rnn.is_bidirectional = true;
  Tokens idle;
  const Json of_transformer = spec_values({});
  for (const OptionSpec& row : transformer_rows()) {
    if (of_transformer.contains(row.name)) idle.emplace_back(row.name);
  }
  warn_of_idle(settings, join_tokens(idle) + " attention_dropout activation_dropout",
               "the model is an RNN; set encoder_type and decoder_type for a Transformer");
}

void complete_positions(const Settings& settings, ModelSpec& spec) {
  if (settings.integer("max_relative_positions") == 0) {
    if (!spec.absolute_positions)
      log::warning("This Transformer cannot see word order; set position_encoding: true");
    return;
  }
  if (spec.absolute_positions && settings.origin("position_encoding") >= Origin::recipe)
    throw UsageError("set position_encoding or max_relative_positions, not both");
  spec.absolute_positions = false;
  std::optional<RotarySpec>& rotary = spec.attention.rotary;
  if (rotary && rotary->width == 0) rotary->width = spec.head_width();
}

void complete_language_model(const Settings& settings, ModelSpec& spec) {
  if (!settings.boolean("share_vocab"))
    throw UsageError("a language model has one vocabulary; set share_vocab, in preprocessing too");
  spec.share_embeddings = true;
  if (spec.attention.key_heads == spec.attention.heads) spec.attention.key_heads = 0;
  if (spec.attention.window == 0)
    warn_of_idle(settings, "sliding_window_from_layer", "sliding_window is 0");
}

// The decoder_type that the recipe means.
std::string kind_of_model(const Settings& settings) {
  const std::string& encoder = settings.text("encoder_type");
  const std::string& decoder = settings.text("decoder_type");
  if (is_language_model(settings)) {
    for (const char* key : {"encoder_type", "decoder_type"}) {
      if (settings.is_given(key) && !settings.text(key).starts_with("transformer")) {
        throw UsageError(fmt::format("{} is {}, but a language model is a Transformer", key,
                                     settings.text(key)));
      }
    }
    return std::string(kLanguageModelType);
  }
  if ((encoder == "transformer") != (decoder == "transformer") || encoder == kLanguageModelType) {
    throw UsageError(fmt::format(
        "encoder_type is {} and decoder_type is {}; set both to transformer, or neither", encoder,
        decoder));
  }
  const std::int64_t key_heads = settings.integer("heads_kv");
  if (settings.integer("sliding_window") > 0 ||
      (key_heads > 0 && key_heads != settings.integer("heads")))
    throw UsageError("heads_kv and sliding_window are for a language model; set model_task: lm");
  return decoder;
}

void complete_transformer(const Settings& settings, ModelSpec& spec) {
  if (settings.text("pos_ffn_activation_fn") == "silu")
    spec.feed_forward.activation = Activation::gated_swish;
  if (!settings.has("add_final_linear_bias"))
    spec.attention.has_output_bias = spec.attention.has_bias;
  complete_positions(settings, spec);
  for (const char* key : {"src_word_vec_size", "tgt_word_vec_size"}) {
    if (!settings.has(key) || settings.integer(key) == spec.hidden_size) continue;
    throw UsageError(fmt::format("word_vec_size {} must equal hidden_size {} in a Transformer",
                                 settings.integer(key), spec.hidden_size));
  }
  for (const OptionSpec& row : rnn_rows())
    warn_of_idle(settings, row.name, "the model is a Transformer");
}

}  // namespace

Settings with_sizes_by_side(Settings settings) {
  using Keys = std::array<std::string_view, 3>;
  const std::vector<OptionSpec> rows = model_rows();
  for (const auto& [joint, source, target] :
       {Keys{"layers", "enc_layers", "dec_layers"},
        Keys{"hidden_size", "enc_hid_size", "dec_hid_size"},
        Keys{"word_vec_size", "src_word_vec_size", "tgt_word_vec_size"}}) {
    for (const std::string_view own : {source, target}) {
      if (!settings.has(joint) || settings.integer(joint) <= 0) continue;
      if (settings.has(own) && settings.origin(own) == settings.origin(joint) &&
          settings.integer(own) != settings.integer(joint)) {
        log::warning("{} has no effect: {} overrides it", own, joint);
      }
      settings.set(*find_option(rows, own), settings.words(joint), settings.origin(joint), joint);
    }
    settings.erase(joint);
  }
  return settings;
}

ModelSpec read_model_spec(const Settings& given) {
  const Settings settings = with_sizes_by_side(given);
  ModelSpec spec = spec_from_settings(kind_of_model(settings), settings);
  spec.hidden_size = settings.integer(spec.is_language_model() ? "dec_hid_size" : "enc_hid_size");
  if (spec.is_language_model()) complete_language_model(settings, spec);
  if (spec.hidden_size != settings.integer("dec_hid_size")) {
    throw UsageError(
        fmt::format("enc_hid_size {} must equal dec_hid_size {}; hidden_size sets both",
                    spec.hidden_size, settings.integer("dec_hid_size")));
  }
  if (spec.rnn) {
    complete_rnn(settings, *spec.rnn);
  } else {
    complete_transformer(settings, spec);
  }
  if (!spec.absolute_positions) {
    warn_of_idle(settings, "position_encoding_type scale_embeddings", "position_encoding is off");
    spec.position_kind = {};
    spec.scales_embeddings = true;
  }
  if (!spec.has_sinusoids()) {
    warn_of_idle(settings, "first_position", "it is for sinusoidal positions");
    spec.first_position = 0;
  }
  if (!spec.learns_positions()) {
    warn_of_idle(settings, "n_positions", "it is for position_encoding_type: Learned");
    spec.learned_positions = ModelSpec().learned_positions;
  }
  if (!spec.attention.rotary) {
    warn_of_idle(settings, "rotary_interleave rotary_theta rotary_dim rotary_scaling",
                 "it is for a Transformer with max_relative_positions: -1");
  }
  const RotarySpec rotary = spec.attention.rotary.value_or(RotarySpec());
  if (rotary.scaling == RotaryScaling::none)
    warn_of_idle(settings, "rotary_scaling_factor", "rotary_scaling is none");
  if (!rotary.is_scaled_in_bands()) {
    warn_of_idle(settings, "rotary_original_positions rotary_slow_turns rotary_fast_turns",
                 "it is for rotary_scaling llama3 or yarn");
  }
  if (const std::string reason = spec.contradiction(); !reason.empty()) throw UsageError(reason);
  if (spec.share_embeddings && !settings.boolean("share_vocab"))
    throw UsageError("share_embeddings needs share_vocab, in preprocessing too");
  return spec;
}

}  // namespace onmt
