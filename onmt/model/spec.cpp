#include "onmt/model/spec.h"

#include <fmt/format.h>

#include <algorithm>

namespace onmt {
namespace {

std::string rnn_contradiction(const ModelSpec& spec, const RnnSpec& rnn) {
  if (spec.encoder_layers != spec.decoder_layers) {
    return fmt::format(
        "enc_layers {} must equal dec_layers {} in an RNN, whose decoder starts from the encoder's "
        "states",
        spec.encoder_layers, spec.decoder_layers);
  }
  if (spec.learns_positions()) return "position_encoding_type Learned is for a Transformer";
  if (rnn.is_bidirectional && spec.hidden_size % 2 != 0)
    return fmt::format("hidden_size {} must be even for brnn", spec.hidden_size);
  if (spec.share_embeddings && rnn.embedding_sizes.source != rnn.embedding_sizes.target)
    return "share_embeddings needs src_word_vec_size to equal tgt_word_vec_size";
  if (spec.tie_output && rnn.embedding_sizes.target != spec.hidden_size)
    return "share_decoder_embeddings needs tgt_word_vec_size to equal hidden_size";
  return "";
}

std::string language_model_contradiction(const ModelSpec& spec) {
  const AttentionSpec& attention = spec.attention;
  if (std::min({attention.key_heads, attention.window, attention.first_windowed_layer}) < 0)
    return "its sizes must be positive";
  if (attention.key_heads > 0 && attention.heads % attention.key_heads != 0) {
    return fmt::format("heads {} must be a multiple of heads_kv {}", attention.heads,
                       attention.key_heads);
  }
  return "";
}

std::string rotary_contradiction(const RotarySpec& rotary, std::int64_t head_width) {
  if (rotary.width < 2 || rotary.width % 2 != 0 || rotary.width > head_width) {
    return fmt::format("rotary_dim is {}, but must be even and at most a head's width, {}",
                       rotary.width, head_width);
  }
  if (rotary.factor < 1) return "rotary_scaling_factor must be at least 1";
  if (rotary.slow_turns <= 0 || rotary.slow_turns >= rotary.fast_turns)
    return "rotary_slow_turns must be above 0, and below rotary_fast_turns";
  return "";
}

}  // namespace

std::string ModelSpec::summary() const {
  if (is_language_model())
    return fmt::format("language model with {} layers of width {}", decoder_layers, hidden_size);
  const std::string kind =
      rnn ? (rnn->is_bidirectional ? "bidirectional " : "") + name_of(rnn->cell) : "Transformer";
  return fmt::format("{} with {} + {} {}layers of width {}", kind, encoder_layers, decoder_layers,
                     has_ssru(Side::target) ? "SSRU " : "", hidden_size);
}

std::string ModelSpec::contradiction() const {
  for (const Side side : kSides) {
    const std::int64_t width = embedding_size(side);
    if (std::min({width, hidden_size, encoder_layers + 1, decoder_layers, attention.heads,
                  feed_forward.width}) < 1)
      return "its sizes must be positive";
    if (has_sinusoids() && position_kind != PositionKind::interleaved &&
        (width % 2 != 0 || width < 4)) {
      return fmt::format("{} needs an even width of at least 4, not {}", name_of(position_kind),
                         width);
    }
  }
  if (rnn) return rnn_contradiction(*this, *rnn);
  if (attention.head_width < 0 || first_position < 0 || learned_positions < 1)
    return "its sizes must be positive";
  if (attention.buckets != 0 &&
      (attention.buckets < 4 || 2 * attention.max_relative_position <= attention.buckets)) {
    return fmt::format(
        "relative_positions_buckets is {}, but must be at least 4, and below twice "
        "max_relative_positions",
        attention.buckets);
  }
  if (attention.head_width == 0 && hidden_size % attention.heads != 0) {
    return fmt::format("hidden_size {} must be a multiple of heads {}", hidden_size,
                       attention.heads);
  }
  // A cell takes the place of a token's keys and values in the cache.
  if (has_ssru(Side::target) && (is_language_model() || 2 * key_width() < hidden_size))
    return "decoder_cell ssru needs an encoder, and heads that together have half of hidden_size";
  if (std::string reason = language_model_contradiction(*this); !reason.empty()) return reason;
  return attention.rotary ? rotary_contradiction(*attention.rotary, head_width()) : "";
}

}  // namespace onmt
