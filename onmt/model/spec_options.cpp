#include "onmt/model/spec_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "data/base/json.h"
#include "data/options/fields.h"
#include "transforms/text/prompt.h"

namespace onmt {
namespace {

// The keys of checkpoint format 1, which are always stored. Never add to them. Any other option is
// left out when it has its default, so that default must be the old behaviour, and must not change.
constexpr std::string_view kFormat1Keys =
    "encoder_type decoder_type enc_layers dec_layers hidden_size src_word_vec_size "
    "tgt_word_vec_size position_encoding position_encoding_type share_embeddings "
    "share_decoder_embeddings generator_bias heads transformer_ff pos_ffn_activation_fn "
    "norm_position layer_norm norm_eps add_qkvbias add_final_linear_bias add_ffnbias "
    "max_relative_positions rotary_interleave rotary_theta rotary_dim rnn_type input_feed bridge "
    "global_attention";

constexpr Range kLayerCount{.min = 1, .max = 1000};
constexpr Range kModelWidth{.min = 1, .max = 1 << 20};
constexpr Range kJointWidth{.min = -1, .max = kModelWidth.max};
constexpr std::int64_t kMeansRotary = -1;  // As a value of max_relative_positions.

// An option, and how its value maps to a ModelSpec. One that only recipes have is a row alone.
struct SpecField {
  OptionSpec row;
  std::function<Json(const ModelSpec&)> get;         // Gives null if the option does not apply.
  std::function<void(ModelSpec&, const Json&)> set;  // Called only if it applies.

  explicit operator OptionSpec&() { return row; }
  [[nodiscard]] std::string key() const { return std::string(row.name); }
  [[nodiscard]] Json value_in(const ModelSpec& spec) const { return get ? get(spec) : Json(); }
  [[nodiscard]] bool applies_to(const ModelSpec& spec) const { return !value_in(spec).is_null(); }
};

// The struct of this type within the spec, or null if such a model has none.
template <class Part>
Part* part_of(ModelSpec& spec) {
  const auto if_transformer = [&](auto& part) { return spec.rnn ? nullptr : &part; };
  const auto if_present = [](auto& part) { return part ? &*part : nullptr; };
  return std::get<Part*>(std::tuple(&spec, if_transformer(spec.attention),
                                    if_transformer(spec.norm), if_transformer(spec.feed_forward),
                                    if_present(spec.attention.rotary), if_present(spec.rnn)));
}

// Binds a row to a member of ModelSpec or of one of its parts.
template <class Part, class Value>
SpecField bind_row(const OptionSpec& row, Value Part::* member) {
  const auto get = [member](ModelSpec spec) -> Json {
    const Part* part = part_of<Part>(spec);
    if (part == nullptr) return nullptr;
    if constexpr (std::is_enum_v<Value>) {
      return name_of(part->*member);
    } else {
      return part->*member;
    }
  };
  const auto set = [member](ModelSpec& spec, const Json& value) {
    if constexpr (std::is_enum_v<Value>) {
      part_of<Part>(spec)->*member = value_named<Value>(value.get<std::string>());
    } else {
      value.get_to(part_of<Part>(spec)->*member);
    }
  };
  return {.row = row, .get = get, .set = set};
}

// The usual field. It takes the arguments of field(), so its type and default are the member's.
template <class Part, class Value, class... RangeAndHelp>
SpecField spec_field(std::string_view key, Value Part::* member, RangeAndHelp... rest) {
  return bind_row(field(key, member, rest...).option, member);
}

SpecField only_with(std::function<bool(const ModelSpec&)> condition, SpecField each) {
  each.get = [condition = std::move(condition), get = each.get](const ModelSpec& spec) {
    return condition(spec) ? get(spec) : Json();
  };
  return each;
}

bool is_transformer_spec(const ModelSpec& spec) {
  return !spec.rnn;
}

bool has_encoder(const ModelSpec& spec) {
  return !spec.is_language_model();
}

bool has_sliding_window(const ModelSpec& spec) {
  return spec.attention.window > 0;
}

bool has_rotary_scaling(const ModelSpec& spec) {
  return spec.attention.rotary && spec.attention.rotary->scaling != RotaryScaling::none;
}

bool has_rotary_bands(const ModelSpec& spec) {
  return spec.attention.rotary && spec.attention.rotary->is_scaled_in_bands();
}

// A Transformer's embeddings have its own width, so only an RNN stores this.
SpecField embedding_size_field(Side side, OptionSpec row) {
  const auto get = [side](const ModelSpec& spec) {
    return spec.rnn ? Json(spec.embedding_size(side)) : Json();
  };
  return {std::move(row), get, [side](ModelSpec& spec, const Json& value) {
            if (spec.rnn) value.get_to(spec.rnn->embedding_sizes[side]);
          }};
}

// The kind of model is decided before any field is set; see read_fields.
SpecField stack_type_field(Side side, OptionSpec row) {
  const auto get = [side](const ModelSpec& spec) -> Json {
    if (!spec.rnn) return spec.is_language_model() ? kLanguageModelType : "transformer";
    return side == Side::source && spec.rnn->is_bidirectional ? "brnn" : "rnn";
  };
  return {std::move(row), get, [side](ModelSpec& spec, const Json& value) {
            if (spec.rnn && side == Side::source) spec.rnn->is_bidirectional = value == "brnn";
          }};
}

SpecField relative_positions_field(OptionSpec row) {
  const auto get = [](const ModelSpec& spec) -> Json {
    if (spec.rnn) return nullptr;
    return spec.attention.rotary ? kMeansRotary : spec.attention.max_relative_position;
  };
  return {std::move(row), get, [](ModelSpec& spec, const Json& value) {
            const auto relative = value.get<std::int64_t>();
            if (relative == kMeansRotary) spec.attention.rotary.emplace();
            if (relative > 0) spec.attention.max_relative_position = relative;
          }};
}

// The list of fields, in three groups. A field comes after those that decide whether it applies.

std::vector<SpecField> model_fields() {
  using namespace option_kinds;
  return {
      stack_type_field(Side::source,
                       refusing("mean cnn ggnn",
                                choice("encoder_type", "rnn", "rnn brnn transformer transformer_lm",
                                       "The kind of encoder. brnn reads in both directions."))),
      stack_type_field(
          Side::target,
          refusing("cnn", choice("decoder_type", "rnn", "rnn transformer transformer_lm",
                                 "The kind of decoder. Set both types to transformer, or neither. "
                                 "transformer_lm is a language model, as with model_task lm."))),
      {integer("layers", "-1", {.min = -1, .max = kLayerCount.max},
               "If positive, sets enc_layers and dec_layers.")},
      only_with(has_encoder, spec_field("enc_layers", &ModelSpec::encoder_layers, kLayerCount,
                                        "Encoder layers.")),
      spec_field("dec_layers", &ModelSpec::decoder_layers, kLayerCount,
                 "Decoder layers. An RNN needs as many as its encoder has."),
      bind_row(integer("hidden_size", "-1", kJointWidth,
                       "The model's width. If positive, sets enc_hid_size and dec_hid_size. Also "
                       "rnn_size."),
               &ModelSpec::hidden_size),
      {field("enc_hid_size", &ModelSpec::hidden_size, kModelWidth,
             "The encoder's width. Also enc_rnn_size.")
           .option},
      {field("dec_hid_size", &ModelSpec::hidden_size, kModelWidth,
             "The decoder's width, which must be the same. Also dec_rnn_size.")
           .option},
      {integer("word_vec_size", "-1", kJointWidth,
               "If positive, sets src_word_vec_size and tgt_word_vec_size.")},
      embedding_size_field(Side::source,
                           integer("src_word_vec_size", "", kModelWidth,
                                   "Width of the source's embeddings. Unset: 500 in an RNN. In a "
                                   "Transformer it must equal hidden_size.")),
      embedding_size_field(Side::target, integer("tgt_word_vec_size", "", kModelWidth,
                                                 "The same for the target's embeddings.")),
      spec_field("position_encoding", &ModelSpec::absolute_positions,
                 "Add absolute positions to the embeddings."),
      only_with(
          &ModelSpec::absolute_positions,
          refusing("Alibi",
                   spec_field("position_encoding_type", &ModelSpec::position_kind,
                              "Sines and cosines in turn, or all sines first. Marian's has the "
                              "frequencies of the first and the order of the second. Learned is a "
                              "table that trains."))),
      only_with(&ModelSpec::has_sinusoids,
                spec_field("first_position", &ModelSpec::first_position, Range{.max = 1024},
                           "The position whose sinusoids a sentence's first token gets.")),
      only_with(&ModelSpec::learns_positions,
                spec_field("n_positions", &ModelSpec::learned_positions, kModelWidth,
                           "How many positions are learned. Later tokens share the last one.")),
      only_with(&ModelSpec::absolute_positions,
                spec_field("scale_embeddings", &ModelSpec::scales_embeddings,
                           "With position_encoding, first multiply the embeddings by the root of "
                           "their width.")),
      spec_field("share_embeddings", &ModelSpec::share_embeddings,
                 "One embedding table for encoder and decoder; needs share_vocab."),
      spec_field("share_decoder_embeddings", &ModelSpec::tie_output,
                 "Use the decoder's embedding table as the output layer's weight."),
      spec_field("generator_bias", &ModelSpec::output_bias, "A bias in the output layer."),
  };
}

std::vector<SpecField> transformer_fields() {
  using namespace option_kinds;
  return {
      spec_field("heads", &AttentionSpec::heads, kModelWidth,
                 "Attention heads; without head_dim, they must divide hidden_size."),
      spec_field("head_dim", &AttentionSpec::head_width, Range{.max = 4096},
                 "The width of each head; 0 is hidden_size over heads."),
      only_with(&ModelSpec::is_language_model,
                spec_field("heads_kv", &AttentionSpec::key_heads, Range{.max = kModelWidth.max},
                           "In a language model, the heads of keys and values, which groups of "
                           "heads share; 0 is one for each. Also num_kv.")),
      only_with(
          &ModelSpec::is_language_model,
          spec_field("sliding_window", &AttentionSpec::window, Range{.max = 1 << 30},
                     "In a language model, a token sees only so many tokens, itself included; "
                     "0 is all.")),
      only_with(has_sliding_window,
                spec_field("sliding_window_from_layer", &AttentionSpec::first_windowed_layer,
                           Range{.max = kLayerCount.max}, "Layers below this one have no window.")),
      only_with(is_transformer_spec,
                spec_field("decoder_cell", &ModelSpec::decoder_cell,
                           "ssru replaces the decoder's self-attention by a light recurrent cell, "
                           "which translates faster.")),
      spec_field("attn_scaling", &AttentionSpec::is_scaled,
                 "Divide attention's scores by the root of a head's width. T5 does not."),
      spec_field("transformer_ff", &FeedForwardSpec::width, kModelWidth,
                 "Width of the feed-forward layers."),
      one_of("relu gelu swish gelu-tanh gated-gelu gated-silu gated-gelu-tanh silu",
             spec_field(
                 "pos_ffn_activation_fn", &FeedForwardSpec::activation,
                 "The feed-forward layers' activation. As in OpenNMT-py, silu means gated-silu; "
                 "swish is the same function with no gate. gelu-tanh approximates gelu.")),
      spec_field(
          "norm_position", &NormSpec::position,
          "pre normalises each sublayer's input and each stack's output. post normalises each "
          "residual sum."),
      spec_field("layer_norm", &NormSpec::kind, "The kind of norm. rms has no mean and no bias."),
      spec_field("norm_eps", &NormSpec::epsilon, kAboveZero, "Added to the variance in the norms."),
      only_with(is_transformer_spec,
                spec_field("embedding_norm", &ModelSpec::embedding_norm,
                           "Normalise the embeddings with their positions, as BART does.")),
      only_with(is_transformer_spec,
                spec_field("scale_decoder_output", &ModelSpec::scales_output,
                           "Divide the decoder's output by the root of its width, as T5 does.")),
      spec_field("qk_norm", &AttentionSpec::qk_norm,
                 "In self-attention, RMS-normalise each head's queries and keys with a learned "
                 "gain, before rotary positions, as Qwen 3 does. It uses norm_eps."),
      spec_field("add_qkvbias", &AttentionSpec::has_bias, "Biases for queries, keys and values."),
      bind_row(boolean("add_final_linear_bias", "",
                       "A bias in attention's output. Unset: the same as add_qkvbias."),
               &AttentionSpec::has_output_bias),
      spec_field("add_ffnbias", &FeedForwardSpec::has_bias, "Biases in the feed-forward layers."),
      relative_positions_field(refusing(
          "-2", field("max_relative_positions", &AttentionSpec::max_relative_position,
                      {.min = -1, .max = 4096},
                      "Instead of position_encoding: learn vectors for distances up to this, or "
                      "with -1 use rotary positions.")
                    .option)),
      spec_field("relative_positions_buckets", &AttentionSpec::buckets, Range{.max = 4096},
                 "If not 0, max_relative_positions gives T5's positions: distances fall into so "
                 "many buckets, each with a learned bias for each head."),
      spec_field("rotary_interleave", &RotarySpec::interleaves,
                 "Rotate pairs of neighbouring columns, not one column from each half."),
      spec_field("rotary_theta", &RotarySpec::theta, kPositive,
                 "The base of the rotary frequencies."),
      spec_field("rotary_dim", &RotarySpec::width, Range{.max = kModelWidth.max},
                 "How many columns of each head are rotated; 0 is all."),
      spec_field(
          "rotary_scaling", &RotarySpec::scaling,
          "Lowers the rotary frequencies: all alike, or the slow ones, as Llama 3 or YaRN does."),
      only_with(has_rotary_scaling,
                spec_field("rotary_scaling_factor", &RotarySpec::factor,
                           Range{.min = 1, .max = 1e6}, "What those frequencies are divided by.")),
      only_with(has_rotary_bands,
                spec_field("rotary_original_positions", &RotarySpec::original_positions, kPositive,
                           "For llama3 and yarn, the positions that the model first learned.")),
      only_with(
          has_rotary_bands,
          spec_field("rotary_slow_turns", &RotarySpec::slow_turns, kAboveZero,
                     "A frequency with at most so many turns in those gets the whole factor.")),
      only_with(has_rotary_bands,
                spec_field("rotary_fast_turns", &RotarySpec::fast_turns, kAboveZero,
                           "One with at least so many stays as it is.")),
      {refusing("average", choice("self_attn_type", "scaled-dot", "scaled-dot scaled-dot-flash",
                                  "Both names mean the same attention here."))},
  };
}

std::vector<SpecField> rnn_fields() {
  using namespace option_kinds;
  return {
      refusing("SRU", spec_field("rnn_type", &RnnSpec::cell, "The kind of recurrent cell.")),
      {boolean("brnn", "false", "The old way to say encoder_type: brnn.")},
      spec_field("input_feed", &RnnSpec::feeds_input,
                 "Feed the decoder's previous output to its first layer."),
      spec_field("bridge", &RnnSpec::has_bridge,
                 "Pass the encoder's last states through a linear layer and ReLU to the decoder."),
      spec_field("global_attention", &RnnSpec::attention,
                 "How the decoder scores source positions."),
  };
}

const std::vector<SpecField>& spec_fields() {
  static const std::vector<SpecField> all = [] {
    std::vector<SpecField> joined;
    for (const auto& group : {model_fields(), transformer_fields(), rnn_fields()})
      joined.insert(joined.end(), group.begin(), group.end());
    return joined;
  }();
  return all;
}

std::vector<OptionSpec> rows_of_fields(const std::vector<SpecField>& fields) {
  std::vector<OptionSpec> rows(fields.size());
  std::ranges::transform(fields, rows.begin(), &SpecField::row);
  return rows;
}

// `word` is one that the row accepts.
Json json_of_word(const OptionSpec& row, const std::string& word) {
  if (row.type == ValueType::boolean) return parse_boolean(word).value_or(false);
  if (row.type == ValueType::integer) return parse_integer(word).value_or(0);
  if (row.type == ValueType::real) return parse_real(word).value_or(0);
  return word;
}

bool is_default_value(const OptionSpec& row, const Json& value) {
  return !row.fallback.empty() && value == json_of_word(row, row.fallback);
}

bool is_among(std::string_view words, std::string_view word) {
  return std::ranges::count(split_tokens(words), word) > 0;
}

// Sets each field that applies, from `value_of`. Where that gives none, the default stays.
ModelSpec read_fields(std::string_view decoder_type,
                      const std::function<std::optional<Json>(const SpecField&)>& value_of) {
  ModelSpec spec;
  if (decoder_type == "rnn") spec.rnn.emplace();
  if (decoder_type == kLanguageModelType) spec.encoder_layers = 0;
  for (const SpecField& each : spec_fields()) {
    if (!each.applies_to(spec)) continue;
    if (const std::optional<Json> value = value_of(each)) each.set(spec, *value);
  }
  return spec;
}

}  // namespace

std::vector<OptionSpec> model_rows() {
  return rows_of_fields(model_fields());
}

std::vector<OptionSpec> transformer_rows() {
  return rows_of_fields(transformer_fields());
}

std::vector<OptionSpec> rnn_rows() {
  return rows_of_fields(rnn_fields());
}

ModelSpec spec_from_settings(std::string_view decoder_type, const Settings& settings) {
  return read_fields(decoder_type, [&](const SpecField& each) -> std::optional<Json> {
    if (!settings.has(each.row.name)) return std::nullopt;
    return std::make_optional(json_of_word(each.row, settings.text(each.row.name)));
  });
}

Json spec_values(const ModelSpec& spec) {
  Json values;
  for (const SpecField& each : spec_fields()) {
    if (each.applies_to(spec)) values[each.key()] = each.get(spec);
  }
  return values;
}

Json spec_to_json(const ModelSpec& spec) {
  Json json = spec_values(spec);
  for (const SpecField& each : spec_fields()) {
    if (!is_among(kFormat1Keys, each.row.name) && is_default_value(each.row, each.value_in(spec)))
      json.erase(each.key());
  }
  return json;
}

ModelSpec spec_from_json(const Json& json) {
  return read_fields(json.at("decoder_type").get<std::string>(),
                     [&](const SpecField& each) -> std::optional<Json> {
                       if (!json.contains(each.key()) && !is_among(kFormat1Keys, each.row.name))
                         return std::nullopt;
                       return std::make_optional(json.at(each.key()));
                     });
}

std::map<std::string, std::string> spec_differences(const ModelSpec& stored,
                                                    const ModelSpec& wanted) {
  std::map<std::string, std::string> differences;
  for (const SpecField& each : spec_fields()) {
    const Json before = each.value_in(stored);
    const Json now = each.value_in(wanted);
    // Where it applies to only one of them, another option says why, such as the kind of model.
    if (before.is_null() || now.is_null() || before == now) continue;
    differences[each.key()] =
        fmt::format("{} is {}, and {} in the checkpoint", each.key(), now.dump(), before.dump());
  }
  return differences;
}

std::string unsupported_option(const ModelSpec& spec, std::span<const SupportedOption> supported) {
  for (const SpecField& each : spec_fields()) {
    const Json value = each.value_in(spec);
    if (value.is_null()) continue;
    const std::string word = value.is_string() ? value.get<std::string>() : value.dump();
    const auto listed = std::ranges::find(supported, each.row.name, &SupportedOption::key);
    const bool is_supported = listed == supported.end()
                                  ? is_default_value(each.row, value)
                                  : listed->values.empty() || is_among(listed->values, word);
    if (!is_supported) return fmt::format("{}: {}", each.row.name, word);
  }
  return "";
}

}  // namespace onmt
