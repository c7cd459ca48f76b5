#include "onmt/recipe/model_options.h"

#include "data/errors.h"
#include "onmt/log/log.h"
#include "onmt/recipe/settings.h"

namespace onmt {

ModelOptions model_options(const Settings& settings) {
  for (const std::string_view key : {"encoder_type", "decoder_type"}) {
    if (settings.text(key) == "transformer") continue;
    throw UsageError(
        fmt::format("{} is rnn{}, which this release cannot train; set a preset such "
                    "as transformer-small, or {}: transformer",
                    key, settings.is_given(key) ? "" : " by default", key));
  }
  const std::int64_t layers = settings.integer("layers");
  const ModelOptions model{.encoder_layers = layers > 0 ? layers : settings.integer("enc_layers"),
                           .decoder_layers = layers > 0 ? layers : settings.integer("dec_layers"),
                           .hidden_size = settings.integer("hidden_size"),
                           .heads = settings.integer("heads"),
                           .feed_forward_size = settings.integer("transformer_ff"),
                           .pre_norm = settings.text("norm_position") == "pre",
                           .norm_epsilon = settings.real("norm_eps"),
                           .sinusoidal_positions = settings.boolean("position_encoding"),
                           .share_embeddings = settings.boolean("share_embeddings"),
                           .tie_output = settings.boolean("share_decoder_embeddings"),
                           .attention_bias = settings.boolean("add_qkvbias"),
                           .feed_forward_bias = settings.boolean("add_ffnbias"),
                           .output_bias = settings.boolean("generator_bias")};
  if (model.hidden_size % model.heads != 0) {
    throw UsageError(fmt::format("hidden_size {} must be a multiple of heads {}", model.hidden_size,
                                 model.heads));
  }
  if (settings.has("word_vec_size") && settings.integer("word_vec_size") != model.hidden_size) {
    throw UsageError(fmt::format("word_vec_size {} must equal hidden_size {} in a Transformer",
                                 settings.integer("word_vec_size"), model.hidden_size));
  }
  if (model.share_embeddings && !settings.boolean("share_vocab")) {
    throw UsageError("share_embeddings needs share_vocab, in preprocessing too");
  }
  if (!model.sinusoidal_positions) {
    log::warning("This Transformer cannot see word order; set position_encoding: true");
  }
  return model;
}

InitOptions init_options(const Settings& settings) {
  const double bound = settings.real("param_init");
  const bool wants_xavier = settings.boolean("param_init_glorot") || bound == 0;
  const std::string method =
      settings.text_or("param_init_method", wants_xavier ? "xavier_uniform" : "uniform");
  if (method == "transformer") return {.method = InitMethod::transformer};
  if (method == "xavier_uniform") return {.method = InitMethod::xavier_uniform};
  if (bound == 0) throw UsageError("param_init_method uniform needs a param_init above 0");
  return {.method = InitMethod::uniform, .uniform_bound = bound};
}

}  // namespace onmt
