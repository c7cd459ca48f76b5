// The rows of the option table that describe a model and how it starts.

#include "onmt/model/spec.h"
#include "data/options/option_kinds.h"

namespace onmt {
namespace {

using namespace option_kinds;

constexpr Range kLayers{.min = 1, .max = 1000};
constexpr Range kWidth{.min = 1, .max = 1 << 20};
constexpr Range kJointWidth{.min = -1, .max = kWidth.max};

std::vector<OptionSpec> common_options() {
  return {
      choice("encoder_type", "rnn", "rnn brnn transformer", "brnn reads in both directions."),
      choice("decoder_type", "rnn", "rnn transformer", "transformer for both, or for neither."),
      integer("layers", "-1", {.min = -1, .max = kLayers.max},
              "If positive, sets enc_layers and dec_layers."),
      integer("enc_layers", "2", kLayers, "Encoder layers."),
      integer("dec_layers", "2", kLayers, "Decoder layers; in an RNN, as many."),
      integer("hidden_size", "-1", kJointWidth,
              "If positive, sets the next two: the model's width. Also rnn_size."),
      integer("enc_hid_size", "500", kWidth, "Also enc_rnn_size."),
      integer("dec_hid_size", "500", kWidth, "It must be the same. Also dec_rnn_size."),
      integer("word_vec_size", "-1", kJointWidth, "If positive, sets the next two."),
      integer("src_word_vec_size", "", kWidth,
              "Width of the source's embeddings. Unset: 500 in an RNN. A Transformer needs "
              "hidden_size."),
      integer("tgt_word_vec_size", "", kWidth, "The same for the target."),
      boolean("position_encoding", "false",
              "Add sinusoidal positions to embeddings scaled by the root of their width."),
      choice("position_encoding_type", "SinusoidalInterleaved", kNames<SinusoidOrder>,
             "Sines and cosines in turn, or all sines first. Marian's has the frequencies of the "
             "first and the order of the second."),
      boolean("share_embeddings", "false",
              "One embedding table for encoder and decoder; needs share_vocab."),
      boolean("share_decoder_embeddings", "false",
              "Use the decoder's table as the output layer's weight."),
      boolean("generator_bias", "true", "A bias in the output layer."),
  };
}

std::vector<OptionSpec> transformer_options() {
  return {
      integer("heads", "8", kWidth, "Attention heads; they must divide hidden_size."),
      integer("transformer_ff", "2048", kWidth, "Width of the feed-forward layers."),
      choice("pos_ffn_activation_fn", "relu", "relu gelu swish gated-gelu gated-silu silu",
             "As in OpenNMT-py, silu means gated-silu; swish is the same function with no gate."),
      choice("norm_position", "pre", "pre post",
             "Normalise each sublayer's input, with a final norm per stack; or each residual sum, "
             "with none."),
      choice("layer_norm", "standard", kNames<NormKind>, "rms has no mean and no bias."),
      real("norm_eps", "1e-6", kAboveZero, "Added to the variance in the norms."),
      boolean("add_qkvbias", "false", "Biases for queries, keys and values."),
      boolean("add_final_linear_bias", "", "A bias in attention's output. Unset: add_qkvbias."),
      boolean("add_ffnbias", "false", "Biases in the feed-forward layers."),
      integer("max_relative_positions", "0", {.min = -1, .max = 4096},
              "Instead of position_encoding: learn vectors for distances up to this, or with -1 "
              "use rotary positions."),
      boolean("rotary_interleave", "false", "Turn neighbouring columns, not the two halves."),
      real("rotary_theta", "10000", kPositive, "The base of the rotary frequencies."),
      integer("rotary_dim", "0", {.max = kWidth.max}, "Columns of a head that turn; 0 is all."),
      choice("self_attn_type", "scaled-dot", "scaled-dot scaled-dot-flash",
             "Both names mean the same attention here."),
  };
}

std::vector<OptionSpec> rnn_options() {
  return {
      choice("rnn_type", "LSTM", kNames<RnnCell>, "The cell."),
      boolean("brnn", "false", "The old way to say encoder_type: brnn."),
      boolean("input_feed", "true", "Feed the decoder's last output to its first layer."),
      boolean("bridge", "false", "A linear layer and ReLU between the two stacks' states."),
      choice("global_attention", "general", kNames<GlobalAttention>,
             "How the decoder scores source positions."),
  };
}

std::vector<OptionSpec> weight_options() {
  return {
      choice("param_init_method", "", kNames<InitMethod>,
             "transformer is Xavier with normal embeddings and smaller query, key and value "
             "weights. Unset: from the next two options."),
      real("param_init", "0.1", {},
           "The bound for uniform, or the deviation for normal; 0 selects Xavier."),
      boolean("param_init_glorot", "false", "Select Xavier initialisation."),
      path("src_embeddings", "",
           "Start from these vectors: a word and its numbers on each line. Other words get zeros."),
      path("tgt_embeddings", "", "The same for the target."),
      path("both_embeddings", "", "One such file for both sides."),
      choice("embeddings_type", "", "GloVe word2vec",
             "word2vec has a header line. Unset: told from the file."),
  };
}

}  // namespace

std::vector<OptionGroup> model_option_groups() {
  return {{"Model", {Command::train}, common_options()},
          {"Transformer", {Command::train}, transformer_options()},
          {"RNN", {Command::train}, rnn_options()},
          {"Starting weights", {Command::train}, weight_options()}};
}

}  // namespace onmt
