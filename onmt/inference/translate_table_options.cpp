#include "data/options/option_kinds.h"
#include "onmt/inference/translate_options.h"

namespace onmt {
namespace {

using namespace option_kinds;

std::vector<OptionSpec> job_rows() {
  return {
      words("model",
            "A checkpoint, or a save_model prefix for its best checkpoint, else its newest. "
            "Several with the same vocabularies are an ensemble."),
      base_model_option(),
      boolean("avg_raw_probs", "false",
              "An ensemble averages probabilities, and not their logarithms."),
      path("src", "", "The text to translate. Unset or -: standard input."),
      path("output", "", "Where translations go. Unset or -: standard output."),
      boolean("resume", "false", "Keep the lines that output has, and go on after them."),
      text("part", "3/8 takes the third of eight runs of lines of src."),
      text("src_prefix", "Replaces the source prefix stored in the checkpoint."),
      text("src_suffix", "Replaces the source suffix stored in the checkpoint."),
      text("encoding", "The input's encoding, as for a corpus. The output is UTF-8."),
      choice("on_invalid", "replace", "error skip replace",
             "For a line that is not valid text: stop, answer with a blank line, or read its bad "
             "bytes as U+FFFD."),
      integer("max_input_length", "", {},
              "Most tokens that go to the model at once; 0 is no limit. Unset: 200, or four fifths "
              "of a larger max_length."),
      choice("on_long_line", "split", kNames<OnLongLine>,
             "For a longer line: translate it sentence by sentence, translate its start, or answer "
             "with a blank line and end with exit 1."),
      integer("gpu", "", {.min = -1, .max = 65536}, "Translate on this GPU; -1 is the CPU."),
      choice("precision", "fp32", "auto fp32 bf16 fp16 int8",
             "Type of the matrix products. auto is the fastest: int8 on the CPU, and on a GPU bf16 "
             "if it has it."),
      boolean("fp32", "false", "The old spelling of precision fp32."),
      boolean("int8", "false", "The old spelling of precision int8."),
      choice("batch_type", "sents", "sents tokens", "Unit of batch_size; tokens are the source's."),
      integer("batch_size", "", kPositive,
              "What each thread, or a GPU, works on at once. Unset: 64 sentences or 4096 tokens."),
  };
}

std::vector<OptionSpec> search_rows() {
  return {
      integer("beam_size", "5", {.min = 1, .max = 1024},
              "Hypotheses kept per sentence; 1 is greedy search. In sampling, the outputs drawn."),
      choice("length_penalty", "avg", kNames<LengthPenalty>,
             "A hypothesis of L - 1 tokens has its score divided by nothing, L^alpha or ((5 + L) / "
             "6)^alpha."),
      real("alpha", "1.0", {.max = 10}, "Exponent of the length penalty."),
      choice("coverage_penalty", "none", kNames<CoveragePenalty>,
             "With c the attention that a source token got in all, a finished hypothesis loses "
             "beta times the sum of -log min(c, 1), or of max(c - 1, 0)."),
      real("beta", "0", {.max = 1000}, "Weight of the coverage penalty."),
      integer("min_length", "0", {}, "Fewest tokens before the end token."),
      integer("max_length", "250", kPositive,
              "Most tokens in a translation, the end token included."),
      real("max_length_ratio", "2", {},
           "Also stop at this times the sentence's source tokens, plus 5; 0 is no such limit."),
      boolean("ban_unk_token", "false", "Never give the unknown word."),
      integer("block_ngram_repeat", "0", {.max = 1000},
              "Never repeat a run of this many tokens; 0 is no such rule."),
      words("ignore_when_blocking", "Runs with one of these tokens may be repeated."),
      real("repetition_penalty", "1", {.max = 100, .includes_min = false},
           "The logit of a token that a hypothesis has is divided by this, or multiplied if it is "
           "negative."),
      integer("random_sampling_topk", "0", kOrMinusOne,
              "Sample among this many likeliest tokens; -1 is all. With topp 0 too, 0 is search."),
      real("random_sampling_topp", "0", kShare,
           "Sample among the fewest likeliest tokens that have this probability."),
      real("random_sampling_temp", "1.0", {.max = 1000},
           "Log-probabilities are divided by it before sampling; 0 takes the likeliest token."),
      integer("seed", "-1", {.min = -1, .max = 0x1p53},
              "For sampling; -1 draws one, which is logged."),
      path("tgt", "", "References, one for each line, whose log-probabilities are logged."),
      boolean("tgt_file_prefix", "false", "Each translation must start with its line of tgt."),
      text("tgt_prefix",
           "Tags that each translation must start with, and that are not written. true or no "
           "value is the old spelling of tgt_file_prefix."),
      boolean("score_only", "false", "Translate nothing, and write the score of each line of tgt."),
  };
}

std::vector<OptionSpec> output_rows() {
  return {
      choice("format", "text", "text jsonl", "jsonl writes one JSON object for each line in."),
      integer("n_best", "1", {.min = 1, .max = 1024},
              "Translations of each line, best first; at most beam_size."),
      boolean("with_score", "false", "End each line with a tab and its score."),
      boolean(
          "replace_unk", "false",
          "Replace an unknown word in the output by the source token that gets most attention."),
      path("phrase_table", "", "Lines of a token, three bars and what replace_unk writes for it."),
      boolean("report_align", "false",
              "Add three bars and source-target pairs of the model's token positions, from 0."),
      boolean("gold_align", "false", "Those pairs are for the line of tgt."),
      integer("alignment_layer", "", {.min = -1024, .max = 1024},
              "The decoder layer whose attention aligns; negative counts from the end. Unset: -3, "
              "or the first of fewer."),
      integer("alignment_heads", "0", {.max = 1024}, "Its first heads that count; 0 is all."),
      boolean("attn_debug", "false", "Log the attention of the last layer's first head."),
      boolean("align_debug", "false", "Log the attention that aligns."),
      boolean("verbose", "false", "Log each sentence's tokens and scores."),
      boolean("report_time", "false", "Log the time and speed in OpenNMT-py's words."),
  };
}

}  // namespace

std::vector<OptionGroup> translate_option_groups() {
  return {{"Translation", {Command::translate}, job_rows()},
          {"Search", {Command::translate}, search_rows()},
          {"Translation output", {Command::translate}, output_rows()}};
}

}  // namespace onmt
