#include "onmt/formats/huggingface/bart_layout.h"

#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/zeros.h>
#include <fmt/format.h>

#include "onmt/model/spec_options.h"

namespace onmt {
namespace {

// A table of learned positions starts with two rows that no token uses.
constexpr std::int64_t kUnusedPositions = 2;

// Their names for one of our parameters. Where there are several, ours stacks them by rows.
Tokens bart_names(const ParameterName& name) {
  static const std::map<std::string_view, std::string_view> parts{
      {"positions", "embed_positions"},
      {"embedding_norm", "layernorm_embedding"},
      {"norm", "layer_norm"},
      {"self_attention.norm", "self_attn_layer_norm"},
      {"self_attention.query_key_value", "self_attn.q_proj self_attn.k_proj self_attn.v_proj"},
      {"self_attention.output", "self_attn.out_proj"},
      {"cross_attention.norm", "encoder_attn_layer_norm"},
      {"cross_attention.query", "encoder_attn.q_proj"},
      {"cross_attention.key_value", "encoder_attn.k_proj encoder_attn.v_proj"},
      {"cross_attention.output", "encoder_attn.out_proj"},
      {"feed_forward.norm", "final_layer_norm"},
      {"feed_forward.inner", "fc1"},
      {"feed_forward.outer", "fc2"}};
  Tokens names = split_tokens(parts.at(name.part));
  const std::string layer = name.layer.empty() ? "" : fmt::format("layers.{}.", name.layer);
  for (std::string& each : names)
    each = fmt::format("model.{}.{}{}.{}", name.stack, layer, each, name.kind);
  return names;
}

}  // namespace

ModelSpec read_bart_sizes(const ModelConfig& config, std::string_view default_activation) {
  // Our models have such a size once, and theirs for each stack.
  const auto of_both = [&](const std::string& name) {
    const std::int64_t size = config.width("encoder_" + name);
    if (const std::int64_t other = config.width("decoder_" + name); other != size)
      config.refuse("decoder_" + name, std::to_string(other), "must equal encoder_" + name);
    return size;
  };
  return {
      .encoder_layers = config.layers("encoder_layers"),
      .decoder_layers = config.layers("decoder_layers"),
      .hidden_size = config.width("d_model"),
      .absolute_positions = true,
      .share_embeddings = true,
      .tie_output = true,
      .attention = {.heads = of_both("attention_heads"), .has_bias = true, .has_output_bias = true},
      .norm = {.epsilon = 1e-5},
      .feed_forward = {.width = of_both("ffn_dim"),
                       .activation = config.activation("activation_function", default_activation),
                       .has_bias = true}};
}

Json write_bart_sizes(const ModelSpec& spec) {
  std::vector<SupportedOption> supported{{"encoder_type", "transformer"},
                                         {"decoder_type", "transformer"},
                                         {"pos_ffn_activation_fn", "relu gelu swish gelu-tanh"},
                                         {"position_encoding", "true"},
                                         {"norm_eps", "1e-05 1e-06"}};
  for_each_token(
      "enc_layers dec_layers hidden_size position_encoding_type first_position n_positions "
      "scale_embeddings share_embeddings share_decoder_embeddings generator_bias heads "
      "transformer_ff "
      "norm_position embedding_norm add_qkvbias add_final_linear_bias add_ffnbias",
      [&](std::string_view key) { supported.push_back({key}); });
  if (!unsupported_option(spec, supported).empty()) return nullptr;
  Json config{{"d_model", spec.hidden_size},
              {"activation_function", activation_name(spec.feed_forward.activation)},
              {"scale_embedding", spec.scales_embeddings},
              {"max_position_embeddings", spec.learned_positions},
              {"tie_word_embeddings", spec.share_embeddings && spec.tie_output}};
  for (const Side side : kSides) {
    config[stack_name(side) + "_layers"] = spec.layers(side);
    config[stack_name(side) + "_attention_heads"] = spec.attention.heads;
    config[stack_name(side) + "_ffn_dim"] = spec.feed_forward.width;
  }
  return config;
}

TableNames bart_table_names() {
  return {.shared = "model.shared.weight",
          .own = {"model.encoder.embed_tokens.weight", "model.decoder.embed_tokens.weight"}};
}

void complete_bart_names(ForeignWeights& weights) {
  weights.rename([](const std::string& name) {
    const bool is_bare =
        name.starts_with("encoder.") || name.starts_with("decoder.") || name.starts_with("shared.");
    return is_bare ? "model." + name : name;
  });
}

TensorStream take_bart_weight(ForeignWeights& weights, const ParameterName& name,
                              at::IntArrayRef shape) {
  if (name.part == "generator") {
    if (name.kind == "weight") return weights.take(TableNames::kOutput, shape);
    if (!weights.has("final_logits_bias"))
      return TensorStream::of(at::zeros(shape));  // As in Transformers.
    return weights.take("final_logits_bias", {1, shape[0]});
  }
  if (name.part != "positions") return weights.take_stacked(bart_names(name), shape);
  const TensorStream table =
      weights.take(bart_names(name)[0], {shape[0] + kUnusedPositions, shape[1]});
  return TensorStream::of(table.whole().slice(0, kUnusedPositions).to(table.type));
}

ImportedModel import_bart_layout(ModelFolder& folder, ForeignWeights& weights,
                                 ModelDescription description) {
  const TableNames tables = bart_table_names();
  tables.find_ties(weights, description.options);
  ImportedWeights values =
      imported_weights(description, [&](const ParameterName& name, at::IntArrayRef shape) {
        return name.part == "embeddings"
                   ? tables.take(weights, description.options, name.stack, shape)
                   : take_bart_weight(weights, name, shape);
      });
  // Conversions from fairseq left these behind.
  for (const Side side : kSides) {
    for (const char* rest : {"version", "embed_positions._float_tensor", "embed_positions.weights"})
      weights.pass_over(fmt::format("model.{}.{}", stack_name(side), rest));
  }
  weights.require_all_taken();
  return {.description = std::move(description),
          .weights = std::move(values),
          .inputs = folder.inputs()};
}

std::map<std::string, at::Tensor> bart_tensors(const Model& model) {
  std::map<std::string, at::Tensor> tensors = bart_table_names().tensors(model);
  const ops::Linear& output = model.output_layer();
  tensors["final_logits_bias"] =
      (output.bias == nullptr ? at::zeros({output.weight->value.size(0)}) : output.bias->value)
          .unsqueeze(0);
  for (const ops::Parameter& parameter : model.parameters().all()) {
    const ParameterName name(parameter.name);
    if (name.part == "embeddings" || name.part == "generator") continue;
    const Tokens names = bart_names(name);
    if (name.part == "positions") {
      tensors[names[0]] = at::constant_pad_nd(parameter.value, {0, 0, kUnusedPositions, 0});
      continue;
    }
    const std::vector<at::Tensor> parts = parameter.value.chunk(std::ssize(names));
    for (std::size_t index = 0; index < names.size(); ++index) {
      tensors[names[index]] = parts[index];
      tensors.try_emplace(replace_all(names[index], ".weight", ".bias"),
                          at::zeros({parts[index].size(0)}));
    }
  }
  return tensors;
}

std::map<std::string, at::Tensor> bart_tensors_with_sinusoids(const Model& model) {
  auto tensors = bart_tensors(model);
  for (const Side side : kSides) {
    tensors[fmt::format("model.{}.embed_positions.weight", stack_name(side))] =
        sinusoid_table(model.spec(), model.spec().learned_positions);
  }
  return tensors;
}

}  // namespace onmt
