#include "onmt/recipe/option_table.h"

#include <algorithm>
#include <array>

#include "onmt/recipe/option_kinds.h"

namespace onmt {
namespace {

using namespace option_kinds;

constexpr Range kLayers{.min = 1, .max = 1000};
constexpr Range kWidth{.min = 1, .max = 1 << 20};

std::vector<OptionSpec> general_options() {
  return {
      path("config", "", "The YAML recipe. Flags override it. Only valid as a flag."),
      path("log_file", "", "Append the log to this file as well."),
  };
}

std::vector<OptionSpec> model_options() {
  return {
      choice("encoder_type", "rnn", "transformer rnn", "Only transformer is implemented."),
      choice("decoder_type", "rnn", "transformer rnn", "Only transformer is implemented."),
      integer("layers", "-1", {.min = -1, .max = kLayers.max},
              "If positive, overrides enc_layers and dec_layers."),
      integer("enc_layers", "2", kLayers, "Encoder layers."),
      integer("dec_layers", "2", kLayers, "Decoder layers."),
      integer("hidden_size", "500", kWidth, "Width of the model."),
      integer("word_vec_size", "", kWidth, "Width of the embeddings; it must equal hidden_size."),
      integer("heads", "8", kWidth, "Attention heads; they must divide hidden_size."),
      integer("transformer_ff", "2048", kWidth, "Width of the feed-forward layers."),
      choice("norm_position", "pre", "pre post",
             "Normalise each sublayer's input, with a final norm per stack; or each residual sum, "
             "with none."),
      real("norm_eps", "1e-6", kAboveZero, "Added to the variance in layer norm."),
      boolean("position_encoding", "false",
              "Add sinusoidal positions to embeddings scaled by sqrt(hidden_size)."),
      boolean("share_embeddings", "false",
              "One embedding table for encoder and decoder; needs share_vocab."),
      boolean("share_decoder_embeddings", "false",
              "Use the decoder's table as the output layer's weight."),
      boolean("add_qkvbias", "false", "Biases in the attention projections."),
      boolean("add_ffnbias", "false", "Biases in the feed-forward layers."),
      boolean("generator_bias", "true", "A bias in the output layer."),
      choice("self_attn_type", "scaled-dot", "scaled-dot scaled-dot-flash",
             "Both names mean the same attention here."),
      choice("param_init_method", "", "uniform xavier_uniform transformer",
             "transformer is Xavier with normal embeddings and smaller query, key and value "
             "weights. Unset: from the next two options."),
      real("param_init", "0.1", {}, "Uniform initialisation draws from (-x, x); 0 selects Xavier."),
      boolean("param_init_glorot", "false", "Select Xavier initialisation."),
  };
}

std::vector<OptionSpec> batch_options() {
  return {
      choice("batch_type", "sents", "sents tokens",
             "Unit of batch_size. Tokens are sentences times the batch's longest max(source, "
             "target + 2)."),
      integer("batch_size", "", kPositive,
              "Only a single pair can exceed it. Unset: 64 sentences or 4096 tokens."),
      integer("accum_count", "1", kPositive, "Batches per step and rank."),
      choice("valid_batch_type", "", "sents tokens",
             "Unit of valid_batch_size. Unset: batch_type."),
      integer("valid_batch_size", "", kPositive,
              "It changes speed and memory, not the result. Unset: as for training."),
      integer("bucket_size", "262144", kPositive,
              "Pairs that are read, shuffled and sorted together."),
      integer("num_workers", "2", {.max = 256},
              "Background threads that transform a bucket; 0 means 1. The batches do not depend on "
              "it."),
  };
}

std::vector<OptionSpec> learning_options() {
  return {
      choice("optim", "sgd", "adam sgd", "The optimizer."),
      real("learning_rate", "1.0", kAboveZero, "Multiplied by the schedule's factor."),
      real("adam_beta1", "0.9", kBelowOne, "Decay of Adam's mean."),
      real("adam_beta2", "0.999", kBelowOne, "Decay of Adam's mean square."),
      choice("decay_method", "none", "noam inverse_sqrt none",
             "At step s with w warmup_steps: noam is min(s^-0.5, s w^-1.5) / sqrt(hidden_size); "
             "inverse_sqrt is min(s / w, sqrt(w / s)); none is constant until start_decay_steps."),
      integer("warmup_steps", "4000", kPositive, "Steps over which the rate rises."),
      real("learning_rate_decay", "0.5", {.max = 1, .includes_min = false},
           "With decay_method none, the factor of each cut."),
      integer("start_decay_steps", "50000", {}, "The step of the first cut."),
      integer("decay_steps", "10000", kPositive, "Steps between cuts."),
      real("max_grad_norm", "5", {},
           "Clip the gradients' joint L2 norm to this; 0 is no clipping."),
      choice("normalization", "sents", "sents tokens",
             "Divide a step's loss by its pairs, or by its target tokens with end tokens."),
      real("label_smoothing", "0", kBelowOne,
           "Probability spread evenly over the vocabulary in the training loss."),
      real("dropout", "0.3", kBelowOne, "On embeddings and sublayer outputs."),
      real("attention_dropout", "0.1", kBelowOne, "On attention probabilities."),
      real("activation_dropout", "", kBelowOne, "Inside the feed-forward layers. Unset: dropout."),
      choice("model_dtype", "auto", "auto fp32 bf16 fp16",
             "Type of the matrix products; weights stay fp32. auto is bf16 where the device has "
             "it, else fp32. fp16 is for older GPUs, and scales the loss."),
      integer("seed", "-1", {.min = -1, .max = 0x1p53}, "-1 draws one, which is logged and saved."),
  };
}

std::vector<OptionSpec> run_options() {
  return {
      path("save_model", "model", "Prefix of the checkpoints and the metrics file."),
      path("train_from", "",
           "Start a new run from this checkpoint's weights, vocabulary, optimizer state and step. "
           "Checkpoints under save_model win over it."),
      boolean("dry_run", "false",
              "Train a few steps, save nothing, and report the memory, time and disk that the run "
              "needs."),
      integer("train_steps", "100000", kOrMinusOne,
              "The step at which training ends; 0 and -1 are no limit."),
      integer("train_epochs", "", kPositive,
              "End after this many passes of the corpus that takes longest at its weight. "
              "train_steps then counts only if you set it."),
      boolean("single_pass", "false",
              "End when every pair has been seen once, whatever the weights and train_steps."),
      duration("max_time", "Save and stop this long after the command started."),
      integer("valid_steps", "10000", kPositive, "Validate every N steps, and at the end."),
      integer("early_stopping", "0", {},
              "Stop after this many validations that are worse than the best, or this many that "
              "are neither better nor worse; 0 never stops."),
      list("early_stopping_criteria", "ppl accuracy",
           "All of them must be better, or all worse. Unset: both."),
      integer(
          "save_checkpoint_steps", "5000", {},
          "Save every N steps, at each best validation and at the end; 0 leaves out the first."),
      duration("save_checkpoint_time", "Also save when this long has passed since the last save."),
      integer("keep_checkpoint", "-1", kOrMinusOne,
              "Keep the newest N checkpoints and the best; -1 keeps all."),
      integer("report_every", "50", kPositive, "Steps between log and metrics lines."),
  };
}

std::vector<OptionSpec> device_options() {
  return {
      choice("device", "auto", "auto cpu cuda",
             "auto takes a GPU if there is one. If set, it overrides gpu_ranks, gpuid and gpu."),
      integer(
          "threads", "0", {.max = 1024},
          "Compute threads of each process; 0 is OMP_NUM_THREADS, else its share of the cores."),
      size("memory_limit",
           "Most memory that each process holds; on a GPU, of the card. Unset: nine tenths of what "
           "is available."),
  };
}

std::vector<OptionSpec> rank_options() {
  constexpr Range kRanks{.max = 65536};
  return {
      integer("world_size", "", {.min = 1, .max = kRanks.max},
              "Ranks, which are started on this machine unless mpirun or srun has started them. "
              "Unset: as many as were started, else one for each listed GPU."),
      integers(
          "gpu_ranks", kRanks,
          "Train on this machine's first GPUs, one for each number; an empty list is the CPU."),
      integers("gpuid", kRanks, "Train on these of this machine's GPUs."),
      integer("timeout", "60", {.min = 1, .max = 1e6},
              "Seconds within which all ranks end when one hangs."),
  };
}

std::vector<OptionSpec> translate_options() {
  return {
      path("model", "",
           "A checkpoint, or a save_model prefix for its best checkpoint, else its newest."),
      path("src", "", "The text to translate. Unset or -: standard input."),
      path("output", "", "Where translations go. Unset or -: standard output."),
      text("src_prefix", "Replaces the source prefix stored in the checkpoint."),
      text("src_suffix", "Replaces the source suffix stored in the checkpoint."),
      text("encoding", "The input's encoding, as for a corpus. The output is UTF-8."),
      choice("on_invalid", "replace", "error skip replace",
             "For a line that is not valid text: stop, answer with a blank line, or read its bad "
             "bytes as U+FFFD."),
      integer("gpu", "", {.min = -1, .max = 65536}, "Translate on this GPU; -1 is the CPU."),
      integer("beam_size", "5", {.min = 1, .max = 1024},
              "Hypotheses kept per sentence; 1 is greedy search."),
      choice("length_penalty", "avg", "avg wu none",
             "A hypothesis of L - 1 tokens has its score divided by L^alpha, ((5 + L) / 6)^alpha, "
             "or nothing."),
      real("alpha", "1.0", {.max = 10}, "Exponent of the length penalty."),
      integer("min_length", "0", {}, "Fewest tokens before the end token."),
      integer("max_length", "250", kPositive,
              "Most tokens in a translation, the end token included."),
      real("max_length_ratio", "2", {},
           "Also stop at this times the sentence's source tokens, plus 5; 0 is no such limit."),
      choice("batch_type", "sents", "sents tokens", "Unit of batch_size; tokens are the source's."),
      integer("batch_size", "", kPositive, "Unset: 64 sentences or 4096 tokens."),
  };
}

OptionSpec model_output() {
  return also_as("o", path("output", "", "The file to write, which has no optimizer state."));
}

std::vector<OptionSpec> average_options() {
  return {also_as("m", words("models", "Checkpoints of one model.")), model_output(),
          also_as("f", boolean("fp32", "false", "The weights are fp32 with or without it."))};
}

std::vector<OptionSpec> release_options() {
  return {also_as("m", path("model", "", "As for onmt-translate.")), model_output(),
          choice("format", "safetensors", "safetensors pytorch",
                 "Both names mean this toolkit's own format.")};
}

struct CommandText {
  std::string_view name;
  std::string_view summary;
};

// In the order of Command.
constexpr std::array<CommandText, 5> kCommands{
    {{"onmt-preprocess", "Turns parallel text into shards and a vocabulary."},
     {"onmt-train", "Trains a translation model, or continues its training."},
     {"onmt-translate", "Translates text, one line out for each line in."},
     {"onmt-model average", "Writes the mean of several checkpoints' weights."},
     {"onmt-model release", "Writes a checkpoint without what only training needs."}}};

}  // namespace

std::string_view command_name(Command command) {
  return kCommands.at(static_cast<std::size_t>(command)).name;
}

std::string_view command_summary(Command command) {
  return kCommands.at(static_cast<std::size_t>(command)).summary;
}

bool OptionGroup::serves(Command command) const {
  return std::ranges::find(commands, command) != commands.end();
}

std::span<const OptionGroup> option_groups() {
  using enum Command;
  static const std::vector<OptionGroup> groups = [] {
    std::vector<OptionGroup> all = data_option_groups();
    all.insert(all.begin(), {"General", {preprocess, train, translate}, general_options()});
    all.insert(all.end(), {{"Model", {train}, model_options()},
                           {"Batches", {train}, batch_options()},
                           {"Learning", {train}, learning_options()},
                           {"Run", {train}, run_options()},
                           {"Translation", {translate}, translate_options()},
                           {"Device", {train, translate}, device_options()},
                           {"Ranks", {train}, rank_options()},
                           {"Averaging", {average}, average_options()},
                           {"Releasing", {release}, release_options()}});
    return all;
  }();
  return groups;
}

std::vector<const OptionSpec*> options_of(Command command) {
  std::vector<const OptionSpec*> options;
  for (const OptionGroup& group : option_groups()) {
    if (!group.serves(command)) continue;
    for (const OptionSpec& option : group.options) options.push_back(&option);
  }
  return options;
}

const OptionSpec* find_option(Command command, std::string_view name) {
  for (const OptionGroup& group : option_groups()) {
    const auto found = std::ranges::find(group.options, name, &OptionSpec::name);
    if (found != group.options.end() && group.serves(command)) return &*found;
  }
  return nullptr;
}

}  // namespace onmt
