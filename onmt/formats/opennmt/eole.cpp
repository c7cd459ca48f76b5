// Eole grew out of OpenNMT-py, so its folder is restated in that toolkit's terms and imported as
// such.

#include <fmt/format.h>

#include <algorithm>

#include "data/base/errors.h"
#include "data/base/json.h"
#include "data/base/paths.h"
#include "onmt/formats/opennmt/opennmt_py.h"
#include "onmt/formats/torch/safetensors.h"

namespace onmt {
namespace {

// Eole saves only the keys that were set. These are read, with its defaults.
constexpr std::string_view kEoleDefaults = R"({
    "encoder_type": "rnn", "decoder_type": "rnn", "layers": 2, "hidden_size": 512, "heads": 8,
    "src_word_vec_size": 512, "tgt_word_vec_size": 512, "transformer_ff": 2048,
    "mlp_activation_fn": "relu", "layer_norm": "standard", "norm_eps": 1e-5, "n_positions": null,
    "position_encoding_type": "SinusoidalInterleaved", "rope_config": null, "share_embeddings": false,
    "share_decoder_embeddings": false, "rnn_type": "LSTM", "input_feed": 1, "bridge": false,
    "global_attention": "general"})";
// These say nothing that the others or the tensors do not.
constexpr std::string_view kEoleRedundant =
    "encoder decoder embeddings architecture word_vec_size add_qkvbias add_ffnbias "
    "add_final_linear_bias "
    "generator_bias with_cross_attn bidirectional_encoder freeze_word_vecs_enc "
    "freeze_word_vecs_dec "
    "position_encoding alignment_layer alignment_heads lambda_align max_position_embeddings "
    "eole_version "
    "huggingface_model left_pad num_experts_per_tok";
// Any other key is refused, unless it is null, false or 0, or has its value here.
constexpr std::string_view kEoleNeutral =
    R"({"generator_function": "softmax", "embedding_type": "standard",
    "global_attention_function": "softmax", "encoder_layer_style": "standard", "final_encoder_layer_norm": true,
    "LM_type": "causal", "rotary_interleave": true, "rotary_theta": 10000})";

[[noreturn]] void refuse_eole_key(const Path& config, const std::string& key, const Json& value) {
  throw UsageError(fmt::format("{}: {} is {:.80}, which this release cannot import",
                               config.string(), key, value.dump()));
}

void require_known_keys(const Json& section, const Json& read, const Path& config) {
  const Json neutral = parse_json(kEoleNeutral);
  for (const auto& [key, value] : section.items()) {
    if (read.contains(key) || std::ranges::count(split_tokens(kEoleRedundant), key) > 0) continue;
    const bool is_off = value.is_null() || value == false || value == 0;
    if (neutral.contains(key) ? value != neutral[key] : !is_off)
      refuse_eole_key(config, key, value);
  }
}

// The options of one stack: its own, else the model's, else the defaults.
Json stack_options(const Json& model, const char* stack, const Path& config) {
  Json options = parse_json(kEoleDefaults);
  for (const Json& section :
       {model, model.value("embeddings", Json::object()), model.value(stack, Json())}) {
    if (!section.is_object()) refuse_eole_key(config, stack, section);
    require_known_keys(section, options, config);
    for (const auto& [key, value] : section.items()) {
      if (options.contains(key) && value != -1) options[key] = value;
    }
  }
  return options;
}

// Its relative positions are refused: unlike ours, their term in a score is not scaled.
void add_eole_positions(const Json& options, const Path& config, Json& opt) {
  const Json& kind = options["position_encoding_type"];
  opt["position_encoding"] = kind == "SinusoidalInterleaved" || kind == "SinusoidalConcat";
  if (opt["position_encoding"] == true) {
    opt["position_encoding_type"] = kind;
  } else if (kind == "Rotary") {
    Json rotary{{"rotary_interleave", true}, {"rotary_theta", 10000}, {"rotary_dim", 0}};
    const Json given = options["rope_config"].is_object() ? options["rope_config"] : Json::object();
    require_known_keys(given, rotary, config);
    for (const auto& [key, value] : rotary.items()) opt[key] = given.value(key, value);
    opt["max_relative_positions"] = -1;
  } else if (!kind.is_null()) {
    refuse_eole_key(config, "position_encoding_type", kind);
  }
}

Json as_opennmt_options(const Json& saved, const Path& config) {
  const Json encoder = stack_options(saved.at("model"), "encoder", config);
  const Json decoder = stack_options(saved.at("model"), "decoder", config);
  Json opt = decoder;
  for (const std::string& key :
       split_tokens("heads transformer_ff mlp_activation_fn layer_norm norm_eps "
                    "position_encoding_type n_positions rope_config rnn_type")) {
    if (encoder[key] != decoder[key])
      refuse_eole_key(config, key + " of the encoder alone", encoder[key]);
  }
  for (const char* key : {"layers", "hidden_size", "position_encoding_type"}) opt.erase(key);
  const Json& activation = decoder["mlp_activation_fn"];
  opt.update({{"encoder_type", encoder["encoder_type"]},
              {"src_word_vec_size", encoder["src_word_vec_size"]},
              {"enc_layers", encoder["layers"]},
              {"dec_layers", decoder["layers"]},
              {"enc_hid_size", encoder["hidden_size"]},
              {"dec_hid_size", decoder["hidden_size"]},
              {"pos_ffn_activation_fn", activation == "silu" ? Json("swish") : activation}});
  if (opt["global_attention"].is_null()) opt["global_attention"] = "none";
  add_eole_positions(decoder, config, opt);
  for (const char* key : {"data", "transforms", "share_vocab"}) opt[key] = saved.value(key, Json());
  const Json transforms = saved.value("transforms_configs", Json::object());
  for (const Json& options : transforms) {
    if (options.is_object()) opt.update(options);
  }
  return opt;
}

std::string as_opennmt_name(std::string name) {
  const bool is_decoder = name.starts_with("decoder.");
  for (const auto& [eole, opennmt] :
       std::initializer_list<std::pair<std::string_view, std::string_view>>{
           {"src_emb.", "encoder.embeddings."},
           {"tgt_emb.", "decoder.embeddings."},
           {"embeddings.embeddings.", "embeddings.make_embedding.emb_luts.0."},
           {"embeddings.pe.", "embeddings.make_embedding.pe."},
           {"encoder.transformer_layers.", "encoder.transformer."},
           {"input_layernorm", is_decoder ? "layer_norm_1" : "layer_norm"},
           {"precontext_layernorm", "layer_norm_2"},
           {"post_attention_layernorm", "feed_forward.layer_norm"},
           {"mlp.gate_up_proj", "feed_forward.w_1"},
           {"mlp.down_proj", "feed_forward.w_2"},
           {"mlp.up_proj", "feed_forward.w_3"}})
    name = replace_all(name, eole, opennmt);
  return name;
}

ForeignWeights read_eole_weights(const Path& folder, std::vector<Path>& inputs) {
  StoredTensors tensors;
  std::uint64_t bytes = 0;
  for (int shard = 0;; ++shard) {
    const Path path = folder / fmt::format("model.{:02}.safetensors", shard);
    if (!path_exists(path)) break;
    tensors.merge(read_safetensors(inputs.emplace_back(path)));
    bytes += file_size(path);
  }
  ForeignWeights weights(std::move(tensors), folder.string(), bytes);
  weights.rename(as_opennmt_name);
  // A layer's output is multiplied by this, which only some language models change.
  for (const std::string& name : weights.names()) {
    if (name.ends_with(".layer_scalar") && weights.take(name, {1}).whole().item<float>() != 1)
      weights.refuse(name + " is not 1");
  }
  return weights;
}

}  // namespace

bool is_eole_model(const Path& path) {
  return path_exists(path / "model.00.safetensors");
}

ImportedModel import_eole(const ImportOptions& options) {
  const Path config = options.model / "config.json";
  std::vector<Path> inputs{config, options.model / "vocab.json"};
  try {
    const Json opt = as_opennmt_options(read_json_mapping(config), config);
    const Json vocab = read_json_mapping(inputs[1]);
    const Json specials = vocab.value("specials", Json::object());
    for (std::size_t index = 0;
         const char* key : {"unk_token", "pad_token", "bos_token", "eos_token"}) {
      const Json usual = kSpecialTokens.at(index++);
      if (specials.value(key, usual) != usual) refuse_eole_key(inputs[1], key, specials[key]);
    }
    ForeignWeights weights = read_eole_weights(options.model, inputs);
    return import_opennmt_run(
        {.path = config, .opt = opt, .vocab = vocab, .weights = weights, .inputs = inputs},
        options.overrides);
  } catch (const Json::exception& error) {
    throw DataError(
        fmt::format("{} is not as Eole writes it ({:.200})", config.string(), error.what()));
  }
}

}  // namespace onmt
