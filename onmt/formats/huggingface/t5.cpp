// T5, T5 v1.1, Flan-T5, mT5 and MADLAD: RMS norms, no biases, unscaled attention and bucketed
// relative positions. The first T5 has ReLU, and a scaled output whose weight is the embeddings.

#include <fmt/format.h>

#include "onmt/formats/huggingface/families.h"
#include "onmt/formats/huggingface/folder_tokenizer.h"
#include "onmt/model/spec_options.h"

namespace onmt {
namespace {

TableNames t5_table_names() {
  return {.shared = "shared.weight",
          .own = {"encoder.embed_tokens.weight", "decoder.embed_tokens.weight"}};
}

// Their names for one of our parameters. Where there are several, ours stacks them by rows.
Tokens t5_names(const ParameterName& name, const ModelSpec& spec) {
  if (name.part == "generator") return {TableNames::kOutput};
  if (name.part == "norm") return {name.stack + ".final_layer_norm.weight"};
  if (name.part == "position_biases")
    return {name.stack + ".block.0.layer.0.SelfAttention.relative_attention_bias.weight"};
  // F is the number of the feed-forward sublayer.
  static const std::map<std::string_view, std::string_view> parts{
      {"self_attention.norm", "0.layer_norm"},
      {"self_attention.query_key_value", "0.SelfAttention.q 0.SelfAttention.k 0.SelfAttention.v"},
      {"self_attention.output", "0.SelfAttention.o"},
      {"cross_attention.norm", "1.layer_norm"},
      {"cross_attention.query", "1.EncDecAttention.q"},
      {"cross_attention.key_value", "1.EncDecAttention.k 1.EncDecAttention.v"},
      {"cross_attention.output", "1.EncDecAttention.o"},
      {"feed_forward.norm", "F.layer_norm"},
      {"feed_forward.inner", "F.DenseReluDense.wi"},
      {"feed_forward.factor", "F.DenseReluDense.wi_1"},
      {"feed_forward.outer", "F.DenseReluDense.wo"}};
  Tokens names =
      split_tokens(replace_all(parts.at(name.part), "F", name.stack == "encoder" ? "1" : "2"));
  const bool is_gate = name.part == "feed_forward.inner" && spec.feed_forward.is_gated();
  for (std::string& each : names)
    each = fmt::format("{}.block.{}.layer.{}{}.weight", name.stack, name.layer, each,
                       is_gate ? "_0" : "");
  return names;
}

// In the order of Activation. With a gate, "gelu" means its approximation by tanh.
constexpr std::array<std::string_view, 7> kT5Activations{
    "relu", "gelu", "silu", "gelu_new", "", "gated-silu", "gated-gelu"};

template <bool kIsMultilingual>
ModelSpec read_t5_spec(const ModelConfig& config) {
  const Json projection =
      config.scalar("feed_forward_proj", kIsMultilingual ? "gated-gelu" : "relu");
  const auto* activation = std::ranges::find(kT5Activations, projection,
                                             [](std::string_view name) { return Json(name); });
  if (activation == kT5Activations.end() || activation->empty())
    config.refuse("feed_forward_proj", projection.dump(),
                  "must be relu, gelu, silu, gated-gelu or gated-silu");
  // Transformers 5 calls every T5 tied, and says by the newer key whether it is the first kind.
  const bool is_first_kind =
      !kIsMultilingual &&
      config.boolean("scale_decoder_outputs", config.boolean("tie_word_embeddings", true));
  const std::int64_t layers = config.layers("num_layers");
  return {
      .encoder_layers = layers,
      .decoder_layers = config.scalar("num_decoder_layers").is_null()
                            ? layers
                            : config.layers("num_decoder_layers"),
      .hidden_size = config.width("d_model"),
      .scales_output = is_first_kind,
      .share_embeddings = true,
      .tie_output = is_first_kind,
      .output_bias = false,
      .attention = {.heads = config.width("num_heads"),
                    .head_width = config.integer("d_kv", 1, 4096),
                    .is_scaled = false,
                    .max_relative_position =
                        config.integer("relative_attention_max_distance", 1, 4096, 128),
                    .buckets = config.integer("relative_attention_num_buckets", 1, 4096, 32)},
      .norm = {.kind = NormKind::rms, .epsilon = config.positive("layer_norm_epsilon", 1e-6)},
      .feed_forward = {.width = config.width("d_ff"),
                       .activation = static_cast<Activation>(activation - kT5Activations.begin())}};
}

FolderTokenizer read_t5_tokenizer(ModelFolder& folder) {
  const auto id_map = [&](Tokens pieces) {
    for (auto count =
             folder.read_optional("tokenizer_config.json").integer("extra_ids", 0, 100'000, 100);
         count-- > 0;)
      pieces.push_back(fmt::format("<extra_id_{}>", count));
    return pieces;
  };
  // Transformers' class for T5 cuts at any white space, whatever the file says.
  const Json splitting =
      parse_json(R"({"type": "Sequence", "pretokenizers": [{"type": "WhitespaceSplit"},
      {"type": "Metaspace", "replacement": "\u2581", "prepend_scheme": "always", "split": true}]})");
  FolderTokenizer tokenizer =
      read_tokenizer_json_or_pieces(folder, "spiece.model", id_map, splitting);
  tokenizer.find_languages("<2[a-z]{2,3}([-_][A-Za-z]+)*>");
  if (!tokenizer.options.language_tokens.empty())
    tokenizer.options.tag_style = name_of(TagStyle::target_in_source);
  return tokenizer;
}

ImportedModel import_t5(ModelFolder& folder, ModelSpec spec) {
  ForeignWeights weights = folder.read_weights();
  const TableNames tables = t5_table_names();
  tables.find_ties(weights, spec);
  ModelDescription description =
      describe_published(folder, spec, read_t5_tokenizer(folder), tables.rows(weights));
  ImportedWeights values =
      imported_weights(description, [&](const ParameterName& name, at::IntArrayRef shape) {
        return name.part == "embeddings" ? tables.take(weights, spec, name.stack, shape)
                                         : weights.take_stacked(t5_names(name, spec), shape);
      });
  weights.pass_over("decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight");
  weights.require_all_taken();
  return {.description = std::move(description),
          .weights = std::move(values),
          .inputs = folder.inputs()};
}

Json write_t5_config(const ModelSpec& spec) {
  std::vector<SupportedOption> supported{
      {"encoder_type", "transformer"},
      {"decoder_type", "transformer"},
      {"pos_ffn_activation_fn", "relu gelu swish gelu-tanh gated-silu gated-gelu-tanh"},
      {"layer_norm", "rms"},
      {"attn_scaling", "false"},
      {"generator_bias", "false"},
      {"add_final_linear_bias", "false"}};
  for_each_token(
      "enc_layers dec_layers hidden_size share_embeddings share_decoder_embeddings heads head_dim "
      "transformer_ff norm_eps scale_decoder_output max_relative_positions "
      "relative_positions_buckets",
      [&](std::string_view key) { supported.push_back({key}); });
  if (spec.attention.buckets == 0 || !unsupported_option(spec, supported).empty()) return nullptr;
  return {{"num_layers", spec.encoder_layers},
          {"num_decoder_layers", spec.decoder_layers},
          {"d_model", spec.hidden_size},
          {"d_kv", spec.head_width()},
          {"d_ff", spec.feed_forward.width},
          {"num_heads", spec.attention.heads},
          {"relative_attention_num_buckets", spec.attention.buckets},
          {"relative_attention_max_distance", spec.attention.max_relative_position},
          {"layer_norm_epsilon", spec.norm.epsilon},
          {"feed_forward_proj",
           kT5Activations.at(static_cast<std::size_t>(spec.feed_forward.activation))},
          {"scale_decoder_outputs", spec.scales_output},
          {"tie_word_embeddings", spec.scales_output}};
}

std::map<std::string, at::Tensor> t5_tensors(const Model& model) {
  std::map<std::string, at::Tensor> tensors = t5_table_names().tensors(model);
  // Transformers 4 reads "not scaled" as "not tied".
  if (!model.spec().scales_output)
    tensors[TableNames::kOutput] = model.output_layer().weight->value;
  for (const ops::Parameter& parameter : model.parameters().all()) {
    const ParameterName name(parameter.name);
    if (name.part == "embeddings") continue;
    const Tokens names = t5_names(name, model.spec());
    for (std::size_t index = 0; const at::Tensor& part : parameter.value.chunk(std::ssize(names)))
      tensors[names[index++]] = part;
  }
  return tensors;
}

}  // namespace

const ModelFamily kT5Family{.model_type = "t5",
                            .model_class = "T5ForConditionalGeneration",
                            .read_spec = read_t5_spec<false>,
                            .read = import_t5,
                            .write_config = write_t5_config,
                            .tensors = t5_tensors};

// It computes what T5 v1.1 does, and is exported as that.
const ModelFamily kMt5Family{
    .model_type = "mt5", .read_spec = read_t5_spec<true>, .read = import_t5};

}  // namespace onmt
