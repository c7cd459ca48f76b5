#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "data/base/sides.h"
#include "data/options/option.h"

// The description of a model's architecture, as a plain value. A member's initialiser is the
// default of its option; spec_options.cpp gives the option's key and help.

namespace onmt {

// Three orders of sines and cosines, or a table that trains.
enum class PositionKind : std::uint8_t { interleaved, concatenated, marian, learned };
template <>
inline constexpr std::string_view kNames<PositionKind> =
    "SinusoidalInterleaved SinusoidalConcat SinusoidalMarian Learned";

enum class NormKind : std::uint8_t { standard, rms };
template <>
inline constexpr std::string_view kNames<NormKind> = "standard rms";

// On each sublayer's input, with a final norm for each stack; or on each residual sum.
enum class NormPosition : std::uint8_t { pre, post };
template <>
inline constexpr std::string_view kNames<NormPosition> = "pre post";

enum class Activation : std::uint8_t {
  relu,
  gelu,
  swish,
  gelu_tanh,
  gated_gelu,
  gated_swish,
  gated_gelu_tanh
};
template <>
inline constexpr std::string_view kNames<Activation> =
    "relu gelu swish gelu-tanh gated-gelu gated-silu gated-gelu-tanh";

// What carries a Transformer's earlier target tokens to the next: self-attention, or the Simpler
// Simple Recurrent Unit of Kim et al. (2019), whose cost for a token does not grow with the length.
enum class DecoderCell : std::uint8_t { attention, ssru };
template <>
inline constexpr std::string_view kNames<DecoderCell> = "attention ssru";

enum class RnnCell : std::uint8_t { lstm, gru };
template <>
inline constexpr std::string_view kNames<RnnCell> = "LSTM GRU";

enum class GlobalAttention : std::uint8_t { general, dot, mlp, none };
template <>
inline constexpr std::string_view kNames<GlobalAttention> = "general dot mlp none";

// How rotary frequencies are lowered, so that a model reads more positions than it first learned.
enum class RotaryScaling : std::uint8_t { none, linear, llama3, yarn };
template <>
inline constexpr std::string_view kNames<RotaryScaling> = "none linear llama3 yarn";

struct RotarySpec {
  bool interleaves = false;
  double theta = 10000;
  std::int64_t width = 0;  // How many columns of each head are rotated; even.
  RotaryScaling scaling = RotaryScaling::none;
  double factor = 1;  // Scaling divides frequencies by up to this.
  // With llama3 and yarn, a pair of columns that turns at most `slow_turns` times within the
  // original positions gets the whole factor, and one that turns at least `fast_turns` times none.
  std::int64_t original_positions = 8192;
  double slow_turns = 1;
  double fast_turns = 4;

  [[nodiscard]] bool is_scaled_in_bands() const { return scaling >= RotaryScaling::llama3; }

  bool operator==(const RotarySpec&) const = default;
};

struct AttentionSpec {
  std::int64_t heads = 8;
  std::int64_t head_width = 0;  // With 0, the heads divide hidden_size among them.
  bool is_scaled = true;
  bool has_bias = false;  // For queries, keys and values.
  bool has_output_bias = false;
  // The rest is for self-attention only.
  std::int64_t max_relative_position = 0;  // The largest distance with a vector of its own, or 0.
  // If not 0, those distances fall into so many buckets, each with a bias for each head and no
  // vector. A stack's layers share them.
  std::int64_t buckets = 0;
  std::optional<RotarySpec> rotary;
  bool qk_norm = false;  // RMS-normalises each head's queries and keys, before they are rotated.
  // These are for a language model only.
  std::int64_t key_heads = 0;  // Of keys and values, if groups of heads share them; else 0.
  std::int64_t window = 0;     // If not 0, a token sees only so many, itself included.
  std::int64_t first_windowed_layer = 0;

  bool operator==(const AttentionSpec&) const = default;
};

struct NormSpec {
  NormPosition position = NormPosition::pre;
  NormKind kind = NormKind::standard;
  double epsilon = 1e-6;

  [[nodiscard]] bool is_pre() const { return position == NormPosition::pre; }

  bool operator==(const NormSpec&) const = default;
};

struct FeedForwardSpec {
  std::int64_t width = 2048;
  Activation activation = Activation::relu;
  bool has_bias = false;

  [[nodiscard]] bool is_gated() const { return activation >= Activation::gated_gelu; }

  bool operator==(const FeedForwardSpec&) const = default;
};

struct RnnSpec {
  RnnCell cell = RnnCell::lstm;
  bool is_bidirectional = false;  // The encoder; each direction has half of hidden_size.
  bool feeds_input = true;
  bool has_bridge = false;
  GlobalAttention attention = GlobalAttention::general;
  BothSides<std::int64_t> embedding_sizes{500, 500};

  [[nodiscard]] std::int64_t gates() const { return cell == RnnCell::lstm ? 4 : 3; }

  bool operator==(const RnnSpec&) const = default;
};

// All that decides the parameters' shapes and what the model computes with them.
struct ModelSpec {
  std::int64_t encoder_layers = 2;  // 0 in a language model.
  std::int64_t decoder_layers = 2;
  std::int64_t hidden_size = 500;
  bool absolute_positions = false;
  PositionKind position_kind = PositionKind::interleaved;
  std::int64_t first_position = 0;        // Of sinusoids.
  std::int64_t learned_positions = 1024;  // The rows of their table.
  bool scales_embeddings = true;  // By the root of their width; only with absolute positions.
  bool embedding_norm = false;
  bool scales_output = false;     // The decoder's, by one over the root of its width.
  bool share_embeddings = false;  // Between encoder and decoder.
  bool tie_output = false;        // The output layer's weight is the decoder's table.
  bool output_bias = true;
  std::optional<RnnSpec> rnn;  // Without it, the model is a Transformer.

  // The sublayers of a Transformer, which are alike in both stacks.
  AttentionSpec attention;
  NormSpec norm;
  FeedForwardSpec feed_forward;
  DecoderCell decoder_cell = DecoderCell::attention;

  // A language model is a Transformer's decoder alone. It reads the source as a prompt, which the
  // target continues, and it has one table of embeddings.
  [[nodiscard]] bool is_language_model() const { return encoder_layers == 0; }
  // The sides that have a stack.
  [[nodiscard]] std::span<const Side> stacks() const {
    return std::span(kSides).last(is_language_model() ? 1 : 2);
  }
  // The source's stack is the encoder, and the target's is the decoder.
  [[nodiscard]] std::int64_t layers(Side side) const {
    return side == Side::source ? encoder_layers : decoder_layers;
  }
  [[nodiscard]] bool has_ssru(Side side) const {
    return side == Side::target && decoder_cell == DecoderCell::ssru;
  }
  [[nodiscard]] std::int64_t embedding_size(Side side) const {
    return rnn ? rnn->embedding_sizes[side] : hidden_size;
  }
  [[nodiscard]] bool learns_positions() const {
    return absolute_positions && position_kind == PositionKind::learned;
  }
  [[nodiscard]] bool has_sinusoids() const { return absolute_positions && !learns_positions(); }
  // A vector for each distance from -max to max, or none.
  [[nodiscard]] std::uint64_t relative_positions() const {
    const auto farthest = static_cast<std::uint64_t>(attention.max_relative_position);
    return farthest == 0 || attention.buckets > 0 ? 0 : (2 * farthest) + 1;
  }
  [[nodiscard]] std::int64_t head_width() const {
    return attention.head_width > 0 ? attention.head_width : hidden_size / attention.heads;
  }
  // Of all heads side by side.
  [[nodiscard]] std::int64_t attention_width() const { return attention.heads * head_width(); }
  [[nodiscard]] std::int64_t heads_per_key() const {
    return attention.key_heads == 0 ? 1 : attention.heads / attention.key_heads;
  }
  // Of all heads of the keys, or of the values.
  [[nodiscard]] std::int64_t key_width() const { return attention_width() / heads_per_key(); }
  // The rows of self-attention's three projections, which are one matrix.
  [[nodiscard]] std::array<std::int64_t, 3> projection_rows() const {
    return {attention_width(), key_width(), key_width()};
  }
  [[nodiscard]] bool has_window(std::int64_t layer) const {
    return attention.window > 0 && layer >= attention.first_windowed_layer;
  }
  // For example "Transformer with 6 + 6 layers of width 512".
  [[nodiscard]] std::string summary() const;
  // Why no model can be built from this, in the recipe's terms; empty if one can.
  [[nodiscard]] std::string contradiction() const;

  bool operator==(const ModelSpec&) const = default;
};

// These belong to a step of training and not to the model, so a checkpoint does not fix them.
struct DropoutRates {
  double residual = 0;  // On embeddings and sublayer outputs, and wherever an RNN has dropout.
  double attention = 0;
  double activation = 0;
};

}  // namespace onmt
