#include "onmt/formats/ctranslate2/binary.h"

#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/zeros.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <utility>

#include "data/base/atomic_file.h"
#include "data/base/binary.h"
#include "data/base/errors.h"
#include "onmt/formats/checkpoint/quantization.h"
#include "onmt/model/positions.h"
#include "onmt/model/spec_options.h"

namespace onmt {
namespace {

// The model options that this file translates. Any other is refused unless it has its default, so
// a new option can never be exported as a model that computes something else.
std::vector<SupportedOption> supported_options(const ModelSpec& spec) {
  std::vector<SupportedOption> supported{
      {"encoder_type", "transformer transformer_lm"},
      {"decoder_type", "transformer transformer_lm"},
      {"pos_ffn_activation_fn", "relu gelu swish gelu-tanh gated-gelu gated-silu gated-gelu-tanh"},
      {"norm_position", "pre post"},
      {"layer_norm", "standard rms"}};
  constexpr std::string_view kWithAnyValue =
      "enc_layers dec_layers hidden_size position_encoding position_encoding_type share_embeddings "
      "share_decoder_embeddings generator_bias heads transformer_ff norm_eps add_qkvbias "
      "add_final_linear_bias add_ffnbias max_relative_positions rotary_interleave rotary_theta "
      "rotary_dim head_dim attn_scaling relative_positions_buckets first_position n_positions "
      "scale_embeddings embedding_norm scale_decoder_output";
  const auto add = [&](std::string_view key) { supported.push_back({key}); };
  for_each_token(kWithAnyValue, add);
  if (!spec.is_language_model()) return supported;
  // CTranslate2 applies a window only while it generates, and not within a prompt.
  supported.push_back({"rotary_scaling", "none linear llama3"});
  for_each_token(
      "heads_kv qk_norm rotary_scaling_factor rotary_original_positions rotary_slow_turns "
      "rotary_fast_turns",
      add);
  return supported;
}

// By CTranslate2's names. A tensor of rank 0 is an attribute; the others are fp32 and finite.
using CTranslate2Variables = std::map<std::string, at::Tensor>;

// Rows of the table of positions, and so the most tokens of a sentence, where there is a table.
constexpr std::int32_t kExportedPositions = 4096;

// Replaced in this order, they turn a parameter's name into its variable's.
constexpr std::array<std::pair<std::string_view, std::string_view>, 20> kRenamings{{
    {"query_norm.weight", "q_norm.gamma"},
    {"key_norm.weight", "k_norm.gamma"},
    {"positions.weight", "position_encodings.encodings"},
    {"embedding_norm.weight", "layernorm_embedding.gamma"},
    {"embedding_norm.bias", "layernorm_embedding.beta"},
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

// CTranslate2's ActivationType. It recognises a gated layer by its extra weight.
int activation_code(Activation activation) {
  switch (activation) {
    case Activation::relu:
      return 0;
    case Activation::swish:
    case Activation::gated_swish:
      return 2;
    case Activation::gelu:
    case Activation::gated_gelu:
      return 3;
    case Activation::gelu_tanh:
    case Activation::gated_gelu_tanh:
      return 1;
  }
  throw std::logic_error("an activation has no name in CTranslate2");
}

at::Tensor flag(bool is_set) {
  return at::scalar_tensor(is_set ? 1 : 0, at::kChar);
}

// Undefined if the positions are learned, relative or rotary. Given no table, CTranslate2 would add
// sines of its own, so a model without positions gets zeros.
at::Tensor position_table(const ModelSpec& options) {
  if (options.attention.rotary || options.attention.max_relative_position > 0 ||
      options.learns_positions())
    return {};
  if (!options.absolute_positions) return at::zeros({kExportedPositions, options.hidden_size});
  return sinusoid_table(options, kExportedPositions);
}

// `prefix` ends in "rotary".
void add_rotary_scaling(CTranslate2Variables& variables, const std::string& prefix,
                        const RotarySpec& rotary) {
  if (rotary.scaling == RotaryScaling::none) return;
  const bool is_llama3 = rotary.scaling == RotaryScaling::llama3;
  variables[prefix + "_scaling_type"] = at::scalar_tensor(is_llama3 ? 2 : 0, at::kChar);
  variables[prefix + "_scaling_factor"] = at::scalar_tensor(rotary.factor, at::kFloat);
  if (!is_llama3) return;
  variables[prefix + "_low_freq_factor"] = at::scalar_tensor(rotary.slow_turns, at::kFloat);
  variables[prefix + "_high_freq_factor"] = at::scalar_tensor(rotary.fast_turns, at::kFloat);
  variables[replace_all(prefix, "rotary", "original_max_position_embeddings")] =
      at::scalar_tensor(rotary.original_positions, at::kInt);
}

void add_attributes(CTranslate2Variables& variables, const ModelSpec& options, Side side) {
  const std::string stack = stack_name(side);
  variables[stack + "/num_heads"] = at::scalar_tensor(options.attention.heads, at::kShort);
  variables[stack + "/pre_norm"] = flag(options.norm.is_pre());
  variables[stack + "/activation"] =
      at::scalar_tensor(activation_code(options.feed_forward.activation), at::kChar);
  variables[stack + "/scale_embeddings"] =
      flag(options.absolute_positions && options.scales_embeddings);
  if (side == Side::target && options.scales_output)
    variables["decoder/scale_outputs"] =
        at::scalar_tensor(1 / std::sqrt(static_cast<double>(options.hidden_size)));
  for (std::int64_t layer = 0; layer < options.layers(side); ++layer) {
    for (const std::string& sublayer : split_tokens(
             side == Side::source || options.is_language_model() ? "self_attention"
                                                                 : "self_attention attention")) {
      const std::string attention = fmt::format("{}/layer_{}/{}/", stack, layer, sublayer);
      if (!options.attention.is_scaled)
        variables[attention + "queries_scale"] = at::scalar_tensor(1);
      if (options.attention.key_heads > 0)
        variables[attention + "num_heads_kv"] =
            at::scalar_tensor(options.attention.key_heads, at::kInt);
      if (options.attention.head_width > 0)
        variables[attention + "head_dim"] = at::scalar_tensor(options.head_width(), at::kInt);
    }
  }
  if (!options.attention.rotary) return;
  for (std::int64_t layer = 0; layer < options.layers(side); ++layer) {
    const std::string rotary = fmt::format("{}/layer_{}/self_attention/rotary", stack, layer);
    variables[rotary + "_dim"] = at::scalar_tensor(options.attention.rotary->width, at::kInt);
    variables[rotary + "_interleave"] = flag(options.attention.rotary->interleaves);
    variables[rotary + "_base"] = at::scalar_tensor(options.attention.rotary->theta, at::kFloat);
    add_rotary_scaling(variables, rotary, *options.attention.rotary);
  }
}

// Each layer of a stack names the one table.
void add_position_biases(CTranslate2Variables& variables, const ModelSpec& options,
                         const ops::Parameter& table) {
  const Side side = table.name.starts_with("encoder") ? Side::source : Side::target;
  for (std::int64_t layer = 0; layer < options.layers(side); ++layer) {
    const std::string name =
        fmt::format("{}/layer_{}/self_attention/relative_attention_", stack_name(side), layer);
    variables[name + "bias"] = table.value;
    variables[name + "max_distance"] =
        at::scalar_tensor(options.attention.max_relative_position, at::kInt);
  }
}

// The result refers to the parameters' values, without copying them.
CTranslate2Variables ctranslate2_variables(const ModelSpec& options, const Model& model) {
  CTranslate2Variables variables{
      {"decoder/embeddings/weight", model.embeddings(Side::target).value},
      {"decoder/projection/weight", model.output_layer().weight->value},
      // Alignments and replace_unknowns follow the last layer's first head, unless some are guided.
      {"decoder/alignment_layer", at::scalar_tensor(-1, at::kShort)},
      {"decoder/alignment_heads", at::scalar_tensor(1, at::kShort)}};
  if (!options.is_language_model()) {
    variables["encoder/embeddings_0/weight"] = model.embeddings(Side::source).value;
    variables["encoder/embeddings_merge"] = at::scalar_tensor(0, at::kChar);
  }
  for (const ops::Parameter& parameter : model.parameters().all()) {
    if (parameter.name.ends_with("embeddings.weight")) continue;
    if (parameter.name.ends_with(".position_biases.weight")) {
      add_position_biases(variables, options, parameter);
      continue;
    }
    const std::string name = variable_name(parameter.name);
    variables[name] = parameter.value;
    if (name.ends_with("/relative_position_keys"))
      variables[replace_all(name, "_keys", "_values")] = parameter.value;
  }
  const at::Tensor positions = position_table(options);
  for (const Side side : options.stacks()) {
    add_attributes(variables, options, side);
    if (positions.defined())
      variables[stack_name(side) + "/position_encodings/encodings"] = positions;
  }
  return variables;
}

// An OPUS-MT model got its padding token after training, so nothing has taught it not to write
// that. Our search bans the token, and CTranslate2's does not.
void ban_untrained_start(CTranslate2Variables& variables, const SpecialIds& specials) {
  const auto bias = variables.find("decoder/projection/bias");
  if (specials.start != specials.padding || specials.start == specials.end ||
      bias == variables.end())
    return;
  bias->second = bias->second.clone();
  bias->second.data_ptr<float>()[specials.padding] = -1e4F;
}

constexpr std::uint32_t kBinaryVersion = 6;
constexpr std::uint32_t kSpecRevision = 7;
constexpr std::uint32_t kDecoderSpecRevision = 8;
// A type is stored as its index here.
constexpr std::array kTypes{at::kFloat, at::kChar, at::kShort, at::kInt, at::kHalf, at::kBFloat16};

void append_string(std::string& bytes, std::string_view text) {
  append_number(bytes, static_cast<std::uint16_t>(text.size() + 1));
  bytes += text;
  bytes += '\0';
}

void add_quantized(CTranslate2Variables& stored, const std::string& name, const at::Tensor& tensor,
                   const Quantization& quantization) {
  if (tensor.dim() == 0) {
    stored[name] = tensor;
  } else if (quantization.matrices == IntegerType::none || !name.ends_with("/weight")) {
    stored[name] = round_weights(name, tensor, quantization.others);
  } else if (quantization.matrices == IntegerType::int8) {
    const auto [values, scales] = scale_rows(tensor);
    stored[name] = values;
    stored[name + "_scale"] = scales;
  } else {
    // One scale, and ten bits, so that CTranslate2's sums of products fit in 32.
    const auto largest = tensor.abs().max().item<float>();
    const float scale = std::min(1024 / largest, std::numeric_limits<float>::max());
    stored[name] = tensor.mul(scale).round_().to(at::kShort);
    stored[name + "_scale"] = at::scalar_tensor(largest == 0 ? 1 : scale, at::kFloat);
  }
}

void write_variable(AtomicFile& file, const std::string& name, const at::Tensor& tensor) {
  if (tensor.nbytes() > std::numeric_limits<std::uint32_t>::max()) {
    throw UsageError(fmt::format(
        "format: CTranslate2 cannot hold {}, which takes 4 GiB or more; use a smaller quantization",
        name));
  }
  std::string head;
  append_string(head, name);
  append_number(head, static_cast<std::uint8_t>(tensor.dim()));
  for (const std::int64_t size : tensor.sizes())
    append_number(head, static_cast<std::uint32_t>(size));
  append_number(head, static_cast<std::uint8_t>(std::ranges::find(kTypes, tensor.scalar_type()) -
                                                kTypes.begin()));
  append_number(head, static_cast<std::uint32_t>(tensor.nbytes()));
  file.write(head);
  const at::Tensor values = tensor.contiguous();
  file.write({static_cast<const char*>(values.const_data_ptr()), values.nbytes()});
}

}  // namespace

std::string ctranslate2_obstacle(const ModelSpec& spec) {
  if (spec.rnn) return "an RNN (decoder_type: rnn)";
  if (spec.attention.heads > std::numeric_limits<std::int16_t>::max())
    return fmt::format("heads: {}", spec.attention.heads);
  return unsupported_option(spec, supported_options(spec));
}

void write_ctranslate2_binary(const Path& path, const ModelDescription& description,
                              const Model& model, const Quantization& quantization) {
  CTranslate2Variables variables = ctranslate2_variables(description.options, model);
  if (const auto& guided = description.guided_attention) {
    variables["decoder/alignment_layer"] = at::scalar_tensor(guided->layer, at::kShort);
    variables["decoder/alignment_heads"] = at::scalar_tensor(guided->heads, at::kShort);
  }
  ban_untrained_start(variables, description.vocabularies.target.specials());
  CTranslate2Variables stored;
  std::map<const void*, std::string> first_names;
  std::map<std::string, std::string> aliases;  // CTranslate2 gives an alias its tensor's scale.
  for (const auto& [name, tensor] : variables) {
    const auto [first, is_new] = first_names.emplace(tensor.const_data_ptr(), name);
    if (is_new) {
      add_quantized(stored, name, tensor, quantization);
    } else {
      aliases[name] = first->second;
    }
  }

  AtomicFile file(path);
  std::string head;
  append_number(head, kBinaryVersion);
  const bool generates = description.options.is_language_model();
  append_string(head, generates ? "TransformerDecoderSpec" : "TransformerSpec");
  append_number(head, generates ? kDecoderSpecRevision : kSpecRevision);
  append_number(head, static_cast<std::uint32_t>(stored.size()));
  file.write(head);
  for (const auto& [name, tensor] : stored) write_variable(file, name, tensor);
  std::string tail;
  append_number(tail, static_cast<std::uint32_t>(aliases.size()));
  for (const auto& [alias, name] : aliases) {
    append_string(tail, alias);
    append_string(tail, name);
  }
  file.write(tail);
  file.commit();
}

}  // namespace onmt
