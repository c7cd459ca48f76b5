#include "onmt/formats/ctranslate2/variables.h"

#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/zeros.h>
#include <fmt/format.h>

#include <array>
#include <limits>
#include <stdexcept>
#include <utility>

#include "onmt/model/positions.h"

namespace onmt {
namespace {

// Replaced in this order, they turn a parameter's name into its variable's.
constexpr std::array<std::pair<std::string_view, std::string_view>, 15> kRenamings{{
    {"generator.", "decoder.projection."},
    {"layers.", "layer_"},
    {"norm.weight", "layer_norm.gamma"},
    {"norm.bias", "layer_norm.beta"},
    {"self_attention.query_key_value", "self_attention.linear_0"},
    {"self_attention.output", "self_attention.linear_1"},
    {"distances.weight", "relative_position_keys"},
    {"cross_attention.query", "attention.linear_0"},
    {"cross_attention.key_value", "attention.linear_1"},
    {"cross_attention.output", "attention.linear_2"},
    {"cross_attention", "attention"},
    {"feed_forward.inner", "ffn.linear_0"},
    {"feed_forward.factor", "ffn.linear_0_noact"},
    {"feed_forward.outer", "ffn.linear_1"},
    {"feed_forward", "ffn"},
}};

std::string variable_name(std::string name) {
  for (const auto& [ours, theirs] : kRenamings) name = replace_all(name, ours, theirs);
  return replace_all(name, ".", "/");
}

// CTranslate2's ActivationType. A gate is told from its weights.
int activation_code(Activation activation) {
  switch (activation) {
    case Activation::relu:
      return 0;
    case Activation::swish:
    case Activation::gated_swish:
      return 2;
    case Activation::gelu:
    case Activation::gated_gelu:
      return 3;  // With erf; 1 is the approximation by tanh.
  }
  throw std::logic_error("an activation has no name in CTranslate2");
}

at::Tensor flag(bool is_set) {
  return at::scalar_tensor(is_set ? 1 : 0, at::kChar);
}

// Undefined if attention knows the positions. Given no table, CTranslate2 would add sines of its
// own, so a model without positions gets zeros.
at::Tensor position_table(const ModelSpec& options) {
  if (options.rotary || options.max_relative_position > 0) return {};
  if (!options.sinusoidal_positions) return at::zeros({kExportedPositions, options.hidden_size});
  SinusoidalPositions positions(options.hidden_size, options.sinusoid_order);
  return positions.look_up({0, kExportedPositions - 1}).table.narrow(0, 0, kExportedPositions);
}

void add_attributes(CTranslate2Variables& variables, const ModelSpec& options, Side side) {
  const std::string stack = stack_name(side);
  variables[stack + "/num_heads"] = at::scalar_tensor(options.heads, at::kShort);
  variables[stack + "/pre_norm"] = flag(options.pre_norm);
  variables[stack + "/activation"] =
      at::scalar_tensor(activation_code(options.activation), at::kChar);
  variables[stack + "/scale_embeddings"] = flag(options.sinusoidal_positions);
  if (!options.rotary) return;
  const std::int64_t layers =
      side == Side::source ? options.encoder_layers : options.decoder_layers;
  for (std::int64_t layer = 0; layer < layers; ++layer) {
    const std::string rotary = fmt::format("{}/layer_{}/self_attention/rotary", stack, layer);
    variables[rotary + "_dim"] = at::scalar_tensor(options.rotary->width, at::kInt);
    variables[rotary + "_interleave"] = flag(options.rotary->interleaves);
    variables[rotary + "_base"] = at::scalar_tensor(options.rotary->theta, at::kFloat);
  }
}

}  // namespace

std::string ctranslate2_obstacle(const ModelSpec& options) {
  if (options.rnn) return "an RNN (decoder_type: rnn)";
  if (options.heads > std::numeric_limits<std::int16_t>::max())
    return fmt::format("heads: {}", options.heads);
  return "";
}

CTranslate2Variables ctranslate2_variables(const ModelSpec& options, const Model& model) {
  CTranslate2Variables variables{
      {"encoder/embeddings_0/weight", model.embeddings(Side::source).value},
      {"encoder/embeddings_merge", at::scalar_tensor(0, at::kChar)},
      {"decoder/embeddings/weight", model.embeddings(Side::target).value},
      {"decoder/projection/weight", model.output_layer().weight->value},
      // Alignments and replace_unknowns follow the last layer's first head.
      {"decoder/alignment_layer", at::scalar_tensor(-1, at::kShort)},
      {"decoder/alignment_heads", at::scalar_tensor(1, at::kShort)}};
  for (const ops::Parameter& parameter : model.parameters().all()) {
    if (parameter.name.ends_with("embeddings.weight")) continue;
    const std::string name = variable_name(parameter.name);
    variables[name] = parameter.value;
    if (name.ends_with("/relative_position_keys"))
      variables[replace_all(name, "_keys", "_values")] = parameter.value;
  }
  const at::Tensor positions = position_table(options);
  for (const Side side : kSides) {
    add_attributes(variables, options, side);
    if (positions.defined())
      variables[stack_name(side) + "/position_encodings/encodings"] = positions;
  }
  return variables;
}

}  // namespace onmt
