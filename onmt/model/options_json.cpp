#include "onmt/model/options_json.h"

#include <type_traits>

namespace onmt {
namespace {

// The fields that are stored as they are.
template <class Options, class Visit>
void for_each_field(Options& options, const Visit& visit) {
  visit("enc_layers", options.encoder_layers);
  visit("dec_layers", options.decoder_layers);
  visit("hidden_size", options.hidden_size);
  visit("position_encoding", options.sinusoidal_positions);
  if (options.sinusoidal_positions) visit("position_encoding_type", options.sinusoid_order);
  visit("share_embeddings", options.share_embeddings);
  visit("share_decoder_embeddings", options.tie_output);
  visit("generator_bias", options.output_bias);
  if (options.rnn) {
    visit("rnn_type", options.rnn->cell);
    visit("input_feed", options.rnn->feeds_input);
    visit("bridge", options.rnn->has_bridge);
    visit("global_attention", options.rnn->attention);
    visit("src_word_vec_size", options.rnn->embedding_sizes.source);
    visit("tgt_word_vec_size", options.rnn->embedding_sizes.target);
    return;
  }
  visit("heads", options.heads);
  visit("transformer_ff", options.feed_forward_size);
  visit("layer_norm", options.norm);
  visit("norm_eps", options.norm_epsilon);
  visit("pos_ffn_activation_fn", options.activation);
  visit("add_qkvbias", options.attention_bias);
  visit("add_final_linear_bias", options.attention_output_bias);
  visit("add_ffnbias", options.feed_forward_bias);
  if (!options.rotary) return;
  visit("rotary_interleave", options.rotary->interleaves);
  visit("rotary_theta", options.rotary->theta);
  visit("rotary_dim", options.rotary->width);
}

}  // namespace

Json options_to_json(const ModelSpec& options) {
  Json json;
  if (options.rnn) {
    json = {{"encoder_type", options.rnn->is_bidirectional ? "brnn" : "rnn"},
            {"decoder_type", "rnn"}};
  } else {
    json = {{"encoder_type", "transformer"},
            {"decoder_type", "transformer"},
            {"norm_position", options.pre_norm ? "pre" : "post"},
            {"max_relative_positions", options.rotary ? -1 : options.max_relative_position}};
  }
  for_each_field(options, [&]<class Value>(const char* key, const Value& value) {
    if constexpr (std::is_enum_v<Value>) {
      json[key] = name_of(value);
    } else {
      json[key] = value;
    }
  });
  return json;
}

ModelSpec options_from_json(const Json& json) {
  ModelSpec options;
  if (json.at("decoder_type") == "rnn") {
    options.rnn = {.is_bidirectional = json.at("encoder_type") == "brnn"};
  } else {
    options.pre_norm = json.at("norm_position") == "pre";
    const std::int64_t relative = json.at("max_relative_positions");
    if (relative == -1) options.rotary = RotaryOptions{};
    if (relative > 0) options.max_relative_position = relative;
  }
  for_each_field(options, [&]<class Value>(const char* key, Value& value) {
    if constexpr (std::is_enum_v<Value>) {
      value = value_named<Value>(json.at(key).get<std::string>());
    } else {
      json.at(key).get_to(value);
    }
  });
  return options;
}

}  // namespace onmt
