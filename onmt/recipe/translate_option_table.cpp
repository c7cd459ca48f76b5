#include "onmt/recipe/option_kinds.h"

namespace onmt {
namespace {

using namespace option_kinds;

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
      integer("n_best", "1", {.min = 1, .max = 1024},
              "Lines out for each line in, best first; at most beam_size."),
      boolean("with_score", "false", "End each line with a tab and its score."),
      path("tgt", "", "References, whose log-probabilities are logged as gold scores."),
      boolean("verbose", "false", "Log each sentence's tokens and scores."),
      boolean("report_time", "false", "Log the time and speed in OpenNMT-py's words."),
      boolean(
          "replace_unk", "false",
          "Replace an unknown word in the output by the source token that gets most attention."),
      path("phrase_table", "", "Lines of a token, three bars and what replace_unk writes for it."),
      boolean("ban_unk_token", "false", "Never give the unknown word."),
      integer("block_ngram_repeat", "0", {.max = 1000},
              "Never repeat a run of this many tokens; 0 is no such rule."),
      words("ignore_when_blocking", "Runs with one of these tokens may be repeated."),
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

}  // namespace

std::vector<OptionGroup> translate_option_groups() {
  return {{"Translation", {Command::translate}, translate_options()}};
}

}  // namespace onmt
