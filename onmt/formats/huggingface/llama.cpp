// Llama, Mistral, Qwen 2 and Qwen 3: language models with RMS norms, gated feed-forward layers,
// rotary positions and shared heads of keys. They differ in their biases, windows and head norms.
#include <fmt/format.h>

#include "data/base/json.h"
#include "onmt/formats/huggingface/chat_tokenizer.h"
#include "onmt/formats/huggingface/families.h"
#include "onmt/model/spec_options.h"

namespace onmt {
namespace {

enum class LlamaClass : std::uint8_t { llama, mistral, qwen2, qwen3 };

constexpr const char* kLlamaTable = "model.embed_tokens.weight";

// Their names for one of our parameters. Where there are several, ours stacks them by rows.
Tokens llama_names(const ParameterName& name) {
  if (name.part == "embeddings") return {kLlamaTable};
  if (name.part == "generator") return {TableNames::kOutput};
  if (name.part == "norm") return {"model.norm.weight"};
  static const std::map<std::string_view, std::string_view> parts{
      {"self_attention.norm", "input_layernorm"},
      {"self_attention.query_key_value", "self_attn.q_proj self_attn.k_proj self_attn.v_proj"},
      {"self_attention.output", "self_attn.o_proj"},
      {"self_attention.query_norm", "self_attn.q_norm"},
      {"self_attention.key_norm", "self_attn.k_norm"},
      {"feed_forward.norm", "post_attention_layernorm"},
      {"feed_forward.inner", "mlp.gate_proj"},
      {"feed_forward.factor", "mlp.up_proj"},
      {"feed_forward.outer", "mlp.down_proj"}};
  Tokens names = split_tokens(parts.at(name.part));
  for (std::string& each : names)
    each = fmt::format("model.layers.{}.{}.{}", name.layer, each, name.kind);
  return names;
}

// Transformers 5 keeps the base beside the scaling, and earlier versions keep it at the top.
RotarySpec read_rotary(const ModelConfig& config, std::int64_t head_width) {
  const char* key =
      config.json().value("rope_scaling", Json()).is_null() ? "rope_parameters" : "rope_scaling";
  const Json given = config.json().value(key, Json());
  if (!given.is_null() && !given.is_object()) config.refuse(key, given.dump(), "must be a mapping");
  const ModelConfig rope(config.name() + ", " + key, given.is_null() ? Json::object() : given);
  for (const ModelConfig* each : {&config, &rope}) each->require("partial_rotary_factor", 1, 1);
  RotarySpec rotary{.theta = rope.positive("rope_theta", config.positive("rope_theta", 10000)),
                    .width = head_width};
  const Json type = rope.scalar("rope_type", rope.scalar("type", "default"));
  if (type == "default") return rotary;
  if (type != "linear" && type != "llama3" && type != "yarn")
    rope.refuse("rope_type", type.dump(), "only default, linear, llama3 and yarn can be imported");
  rotary.scaling = value_named<RotaryScaling>(type.get<std::string>());
  rotary.factor = rope.positive("factor", 0);
  if (!rotary.is_scaled_in_bands()) return rotary;
  rotary.original_positions = rope.integer("original_max_position_embeddings", 1, INT32_MAX,
                                           config.scalar("max_position_embeddings"));
  const bool is_yarn = rotary.scaling == RotaryScaling::yarn;
  rotary.slow_turns = rope.positive(is_yarn ? "beta_slow" : "low_freq_factor", 1);
  rotary.fast_turns =
      is_yarn ? rope.positive("beta_fast", 32) : rope.positive("high_freq_factor", 4);
  for (const char* unset : {"attention_factor", "mscale", "mscale_all_dim"})
    rope.require(unset, {}, {});
  rope.require("truncate", true, true);
  return rotary;
}

// Qwen's upper layers may have a window, which layer_types lists if it is there.
void read_qwen_window(const ModelConfig& config, ModelSpec& spec) {
  if (!config.boolean("use_sliding_window", false) || config.scalar("sliding_window").is_null())
    return;
  std::int64_t first = config.integer("max_window_layers", 0, 1000, 28);
  if (const Tokens types = config.texts("layer_types"); !types.empty()) {
    first = std::ranges::count(types, "full_attention");
    if (std::count(types.begin() + first, types.end(), "sliding_attention") !=
        spec.decoder_layers - first)
      config.refuse("layer_types", Json(types).dump(), "only the last layers may have a window");
  }
  if (first >= spec.decoder_layers) return;
  spec.attention.window = config.integer("sliding_window", 1, 1 << 30);
  spec.attention.first_windowed_layer = first;
}

template <LlamaClass kClass>
ModelSpec read_llama_spec(const ModelConfig& config) {
  using enum LlamaClass;
  config.require("hidden_act", "silu", "silu");
  const std::int64_t heads = config.width("num_attention_heads");
  const std::int64_t key_heads = config.integer("num_key_value_heads", 1, heads, heads);
  const bool has_bias =
      (kClass == llama || kClass == qwen3) && config.boolean("attention_bias", false);
  ModelSpec spec{
      .encoder_layers = 0,
      .decoder_layers = config.layers("num_hidden_layers"),
      .hidden_size = config.width("hidden_size"),
      .share_embeddings = true,
      .tie_output = config.boolean("tie_word_embeddings", false),
      .output_bias = false,
      .attention = {.heads = heads,
                    .head_width = config.integer("head_dim", 0, 4096, kClass == qwen3 ? 128 : 0),
                    .has_bias = has_bias || kClass == qwen2,
                    .has_output_bias = has_bias,
                    .qk_norm = kClass == qwen3,
                    .key_heads = key_heads == heads ? 0 : key_heads},
      .norm = {.kind = NormKind::rms, .epsilon = config.positive("rms_norm_eps", 1e-6)},
      .feed_forward = {.width = config.width("intermediate_size"),
                       .activation = Activation::gated_swish,
                       .has_bias = kClass == llama && config.boolean("mlp_bias", false)}};
  spec.attention.rotary = read_rotary(config, spec.head_width());
  if (kClass >= qwen2) read_qwen_window(config, spec);
  // Here null means no window, and only a missing key means the default.
  if (kClass == mistral) {
    spec.attention.window = config.integer("sliding_window", 0, 1 << 30,
                                           config.json().contains("sliding_window") ? 0 : 4096);
  }
  return spec;
}

ImportedModel import_llama(ModelFolder& folder, ModelSpec spec) {
  ForeignWeights weights = folder.read_weights();
  const Tokens tied{kLlamaTable, TableNames::kOutput};
  if (weights.has(kLlamaTable) && weights.has(TableNames::kOutput))
    spec.tie_output = spec.tie_output && weights.are_equal(kLlamaTable, TableNames::kOutput);
  ModelDescription description =
      describe_language_model(folder, spec, weights.rows_of(weights.first_stored(tied)));
  ImportedWeights values =
      imported_weights(description, [&](const ParameterName& name, at::IntArrayRef shape) {
        if (name.part == "embeddings" && spec.tie_output) return weights.take_tied(tied, shape);
        const Tokens names = llama_names(name);
        if (names.size() == 1) return weights.take(names[0], shape);
        std::vector<TensorStream> parts;
        std::vector<std::int64_t> own = shape.vec();
        for (const std::int64_t rows : spec.projection_rows()) {
          own[0] = rows;
          parts.push_back(weights.take(names[parts.size()], own));
        }
        return stacked_rows(std::move(parts));
      });
  // Early files hold the frequencies, which Transformers computes again too.
  for (const std::string& name : weights.names()) {
    if (name.ends_with(".rotary_emb.inv_freq")) weights.pass_over(name);
  }
  weights.require_all_taken();
  return {.description = std::move(description),
          .weights = std::move(values),
          .inputs = folder.inputs()};
}

// Whether the class has the model's biases, window and norms of heads.
bool has_traits(LlamaClass kind, const ModelSpec& spec) {
  using enum LlamaClass;
  const AttentionSpec& attention = spec.attention;
  if (attention.qk_norm != (kind == qwen3) || (spec.feed_forward.has_bias && kind != llama))
    return false;
  if (kind == qwen2) return attention.has_bias && !attention.has_output_bias;
  if (kind == mistral && (attention.has_bias || attention.first_windowed_layer > 0)) return false;
  return attention.has_bias == attention.has_output_bias &&
         (kind != llama || attention.window == 0);
}

Json rotary_config(const RotarySpec& rotary) {
  if (rotary.scaling == RotaryScaling::none) return nullptr;
  Json config{{"rope_type", name_of(rotary.scaling)}, {"factor", rotary.factor}};
  if (!rotary.is_scaled_in_bands()) return config;
  const bool is_yarn = rotary.scaling == RotaryScaling::yarn;
  config.update({{"original_max_position_embeddings", rotary.original_positions},
                 {is_yarn ? "beta_slow" : "low_freq_factor", rotary.slow_turns},
                 {is_yarn ? "beta_fast" : "high_freq_factor", rotary.fast_turns}});
  return config;
}

template <LlamaClass kClass>
Json write_llama_config(const ModelSpec& spec) {
  std::vector<SupportedOption> supported{
      {"pos_ffn_activation_fn", "gated-silu"}, {"layer_norm", "rms"}, {"generator_bias", "false"}};
  for_each_token(
      "encoder_type decoder_type dec_layers hidden_size share_embeddings share_decoder_embeddings "
      "heads heads_kv head_dim transformer_ff norm_eps qk_norm add_qkvbias add_final_linear_bias "
      "add_ffnbias sliding_window sliding_window_from_layer max_relative_positions rotary_theta "
      "rotary_dim rotary_scaling rotary_scaling_factor rotary_original_positions rotary_slow_turns "
      "rotary_fast_turns",
      [&](std::string_view key) { supported.push_back({key}); });
  const AttentionSpec& attention = spec.attention;
  if (!spec.is_language_model() || !attention.rotary ||
      attention.rotary->width != spec.head_width() || !has_traits(kClass, spec) ||
      !unsupported_option(spec, supported).empty())
    return nullptr;
  const RotarySpec& rotary = *attention.rotary;
  Json config{{"num_hidden_layers", spec.decoder_layers},
              {"hidden_size", spec.hidden_size},
              {"intermediate_size", spec.feed_forward.width},
              {"num_attention_heads", attention.heads},
              {"num_key_value_heads", attention.heads / spec.heads_per_key()},
              {"head_dim", spec.head_width()},
              {"hidden_act", "silu"},
              {"rms_norm_eps", spec.norm.epsilon},
              {"rope_theta", rotary.theta},
              {"rope_scaling", rotary_config(rotary)},
              {"max_position_embeddings",
               std::llround(static_cast<double>(rotary.original_positions) * rotary.factor)},
              {"attention_bias", attention.has_output_bias},
              {"mlp_bias", spec.feed_forward.has_bias},
              {"tie_word_embeddings", spec.tie_output}};
  if (kClass != LlamaClass::llama)
    config["sliding_window"] = attention.window > 0 ? Json(attention.window) : Json();
  if (kClass >= LlamaClass::qwen2) {
    config.update({{"use_sliding_window", attention.window > 0},
                   {"max_window_layers", attention.first_windowed_layer}});
  }
  return config;
}

std::map<std::string, at::Tensor> llama_tensors(const Model& model) {
  std::map<std::string, at::Tensor> tensors;
  for (const ops::Parameter& parameter : model.parameters().all()) {
    const Tokens names = llama_names(ParameterName(parameter.name));
    std::vector<at::Tensor> parts{parameter.value};
    if (names.size() > 1) parts = parameter.value.split_with_sizes(model.spec().projection_rows());
    for (std::size_t index = 0; index < names.size(); ++index) tensors[names[index]] = parts[index];
  }
  return tensors;
}

template <LlamaClass kClass>
constexpr ModelFamily llama_family(std::string_view model_type,
                                   std::string_view model_class) noexcept {
  return {.model_type = model_type,
          .model_class = model_class,
          .read_spec = read_llama_spec<kClass>,
          .read = import_llama,
          .write_config = write_llama_config<kClass>,
          .tensors = llama_tensors};
}

}  // namespace

const ModelFamily kLlamaFamily = llama_family<LlamaClass::llama>("llama", "LlamaForCausalLM");
const ModelFamily kMistralFamily =
    llama_family<LlamaClass::mistral>("mistral", "MistralForCausalLM");
const ModelFamily kQwen2Family = llama_family<LlamaClass::qwen2>("qwen2", "Qwen2ForCausalLM");
const ModelFamily kQwen3Family = llama_family<LlamaClass::qwen3>("qwen3", "Qwen3ForCausalLM");

}  // namespace onmt
