#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "data/base/sides.h"
#include "data/options/enum_names.h"

namespace onmt {

class Settings;

enum class SinusoidOrder : std::uint8_t { interleaved, concatenated, marian };
template <>
inline constexpr std::string_view kNames<SinusoidOrder> =
    "SinusoidalInterleaved SinusoidalConcat SinusoidalMarian";

enum class NormKind : std::uint8_t { standard, rms };
template <>
inline constexpr std::string_view kNames<NormKind> = "standard rms";

enum class Activation : std::uint8_t { relu, gelu, swish, gated_gelu, gated_swish };
template <>
inline constexpr std::string_view kNames<Activation> = "relu gelu swish gated-gelu gated-silu";

enum class RnnCell : std::uint8_t { lstm, gru };
template <>
inline constexpr std::string_view kNames<RnnCell> = "LSTM GRU";

enum class GlobalAttention : std::uint8_t { general, dot, mlp, none };
template <>
inline constexpr std::string_view kNames<GlobalAttention> = "general dot mlp none";

struct RotaryOptions {
  bool interleaves = false;
  double theta = 10000;
  std::int64_t width = 0;  // Of a head's part that turns; even.

  bool operator==(const RotaryOptions&) const = default;
};

// Both stacks are equally deep.
struct RnnOptions {
  RnnCell cell = RnnCell::lstm;
  bool is_bidirectional = false;  // The encoder; each direction has half of hidden_size.
  bool feeds_input = true;
  bool has_bridge = false;
  GlobalAttention attention = GlobalAttention::general;
  BothSides<std::int64_t> embedding_sizes;

  [[nodiscard]] std::int64_t gates() const { return cell == RnnCell::lstm ? 4 : 3; }

  bool operator==(const RnnOptions&) const = default;
};

// All that decides the parameters' shapes and what the model computes with them.
struct ModelSpec {
  std::int64_t encoder_layers = 2;
  std::int64_t decoder_layers = 2;
  std::int64_t hidden_size = 512;
  bool sinusoidal_positions = true;  // Also scales the embeddings by the root of their width.
  SinusoidOrder sinusoid_order = SinusoidOrder::interleaved;
  bool share_embeddings = false;  // Between encoder and decoder.
  bool tie_output = false;        // The output layer's weight is the decoder's table.
  bool output_bias = true;
  std::optional<RnnOptions> rnn;  // Else it is a Transformer, which the rest describes.

  std::int64_t heads = 8;  // Divides hidden_size.
  std::int64_t feed_forward_size = 2048;
  bool pre_norm = true;  // Else the norm follows each residual sum.
  NormKind norm = NormKind::standard;
  double norm_epsilon = 1e-6;
  Activation activation = Activation::relu;
  bool attention_bias = false;  // For queries, keys and values.
  bool attention_output_bias = false;
  bool feed_forward_bias = false;
  std::int64_t max_relative_position = 0;  // That relative positions tell apart; 0 is none.
  std::optional<RotaryOptions> rotary;

  [[nodiscard]] std::int64_t embedding_size(Side side) const {
    return rnn ? rnn->embedding_sizes[side] : hidden_size;
  }
  [[nodiscard]] bool is_gated() const { return activation >= Activation::gated_gelu; }
  // "Transformer with 6 + 6 layers of width 512".
  [[nodiscard]] std::string summary() const;
  // Why no model can be built from these, in the recipe's terms; empty if one can.
  [[nodiscard]] std::string contradiction() const;

  bool operator==(const ModelSpec&) const = default;
};

enum class InitMethod : std::uint8_t { uniform, xavier_uniform, normal, transformer };
template <>
inline constexpr std::string_view kNames<InitMethod> = "uniform xavier_uniform normal transformer";

struct InitOptions {
  InitMethod method = InitMethod::transformer;
  double spread = 0.1;  // The bound for uniform, and the deviation for normal.
};

struct DropoutRates {
  double residual = 0;  // On embeddings and sublayer outputs, and wherever an RNN has dropout.
  double attention = 0;
  double activation = 0;
};

// These check the options against each other, and throw UsageError.
ModelSpec read_model_spec(const Settings& given);
InitOptions init_options(const Settings& settings);

}  // namespace onmt
