#include "onmt/formats/opennmt/weights.h"

#include <fmt/format.h>

#include <map>

#include "data/base/errors.h"

namespace onmt {
namespace {

constexpr std::string_view kTable = ".embeddings.make_embedding.emb_luts.0.weight";

// Theirs by ours. Several are stacked by rows.
const std::map<std::string_view, std::string_view>& part_names() {
  static const std::map<std::string_view, std::string_view> names{
      {"generator", "generator"},
      {"norm", "layer_norm"},
      {"self_attention.norm", "layer_norm"},
      {"self_attention.query_key_value",
       "self_attn.linear_query self_attn.linear_keys self_attn.linear_values"},
      {"self_attention.output", "self_attn.final_linear"},
      {"self_attention.distances", "self_attn.relative_positions_embeddings"},
      {"cross_attention.norm", "layer_norm_2"},
      {"cross_attention.query", "context_attn.linear_query"},
      {"cross_attention.key_value", "context_attn.linear_keys context_attn.linear_values"},
      {"cross_attention.output", "context_attn.final_linear"},
      {"feed_forward.norm", "feed_forward.layer_norm"},
      {"feed_forward.inner", "feed_forward.w_1"},
      {"feed_forward.outer", "feed_forward.w_2"},
      {"feed_forward.factor", "feed_forward.w_3"},
      {"bridge.hidden", "bridge.0"},
      {"bridge.cell", "bridge.1"},
      {"attention.key", "attn.linear_context"},
      {"attention.query", "attn.linear_query"},
      {"attention.score", "attn.v"},
      {"attention.output", "attn.linear_out"}};
  return names;
}

Tokens their_names(const ParameterName& name) {
  const bool is_decoder = name.stack == "decoder";
  std::string prefix = name.stack.empty() ? "" : name.stack + '.';
  if (!name.layer.empty())
    prefix += fmt::format("transformer{}.{}.", is_decoder ? "_layers" : "", name.layer);
  const bool is_first_norm = is_decoder && name.part == "self_attention.norm";
  Tokens names = split_tokens(is_first_norm ? "layer_norm_1" : part_names().at(name.part));
  for (std::string& each : names) each = fmt::format("{}{}.{}", prefix, each, name.kind);
  return names;
}

Tokens table_names(const ModelSpec& options, const std::string& stack) {
  Tokens names;
  for (const Side side : kSides) {
    if (stack.empty() || stack == stack_name(side))
      names.push_back(stack_name(side) + std::string(kTable));
  }
  if (options.tie_output && stack != "encoder") names.emplace_back("generator.weight");
  return names;
}

at::Tensor cell_value(ForeignWeights& weights, const ParameterName& name, at::IntArrayRef shape,
                      const ModelSpec& options, const RnnOptions& rnn) {
  const std::string tensor = name.kind + (name.part.ends_with("state") ? "_hh" : "_ih");
  if (name.stack == "encoder" || !rnn.feeds_input) {
    return weights.take(fmt::format("{}.rnn.{}_l{}{}", name.stack, tensor, name.layer,
                                    name.part.starts_with("reverse") ? "_reverse" : ""),
                        shape);
  }
  const std::string theirs = fmt::format("decoder.rnn.layers.{}.{}", name.layer, tensor);
  if (name.layer != "0" || tensor != "weight_ih") return weights.take(theirs, shape);
  // Their first layer has one weight for the embedding and for the output that is fed back.
  const std::int64_t inputs = rnn.embedding_sizes.target;
  return weights.take(theirs, {shape[0], inputs + options.hidden_size})
      .narrow(1, name.part == "feed" ? inputs : 0, shape[1]);
}

at::Tensor value_of(ForeignWeights& weights, const ParameterName& name, at::IntArrayRef shape,
                    const ModelSpec& options) {
  if (name.part == "embeddings") return weights.take_tied(table_names(options, name.stack), shape);
  if (const auto& rnn = options.rnn) {
    if (!name.layer.empty()) return cell_value(weights, name, shape, options, *rnn);
    // They apply it to the query, and we to the source.
    if (name.part == "attention.key" && rnn->attention == GlobalAttention::general)
      return weights.take("decoder.attn.linear_in.weight", shape).t();
  }
  return weights.take_stacked(their_names(name), shape);
}

}  // namespace

std::unique_ptr<Model> model_from_opennmt_py(ForeignWeights& weights,
                                             ModelDescription& description) {
  for (const std::string& name : weights.names()) {
    if (name.find(".lora_") == std::string::npos) continue;
    throw UsageError(
        "model: this checkpoint holds LoRA weights (lora_layers); merge them with OpenNMT-py's "
        "lora_weights.py first");
  }
  ModelSpec& options = description.options;
  if (!options.rnn) {
    const std::string layer = "encoder.transformer.0.";
    options.attention_bias = weights.has(layer + "self_attn.linear_query.bias");
    options.attention_output_bias = weights.has(layer + "self_attn.final_linear.bias");
    options.feed_forward_bias = weights.has(layer + "feed_forward.w_1.bias");
  }
  auto model = filled_model(description, [&](const std::string& name, at::IntArrayRef shape) {
    return value_of(weights, ParameterName(name), shape, options);
  });
  for (const Side side : kSides) {
    if (!options.sinusoidal_positions) break;
    weights.take_positions(stack_name(side) + ".embeddings.make_embedding.pe.pe",
                           options.embedding_size(side), options.sinusoid_order);
  }
  weights.require_all_taken();
  return model;
}

}  // namespace onmt
