// The rows of the option table that concern corpora, transforms and vocabularies.

#include <algorithm>

#include "data/base/text.h"
#include "data/options/option_kinds.h"

namespace onmt {
namespace {

using namespace option_kinds;

constexpr Text kTransformNames =
    "tokenize sentencepiece bpe onmt_tokenize marian filtertoolong prefix suffix normalize clean "
    "uppercase switchout tokendrop tokenmask";
constexpr Text kSameForTarget = "The same for the target.";
constexpr Text kSubwordTypes = "none bpe sentencepiece";
constexpr Range kNBest{.min = -1, .max = 512};

// Top-level options that a corpus may set for itself.
constexpr Text kCorpusOverrides =
    "encoding on_invalid src_lang tgt_lang dedupe transforms src_prefix tgt_prefix src_suffix "
    "tgt_suffix penn norm_quote_commas norm_numbers pre_replace_unicode_punct "
    "post_remove_control_chars src_eq_tgt same_char same_word avg_tok_min avg_tok_max "
    "src_tgt_ratio scripts_ok scripts_nok";

std::vector<OptionSpec> data_options() {
  return {
      path("data", "",
           "In a recipe, the corpora by name. For onmt-train it may instead be the save_data "
           "prefix of a flag-style onmt-preprocess."),
      path("save_data", "",
           "Prefix of the shards, the manifest and what is learned from them. Unset: save_model "
           "with _data appended."),
      boolean("overwrite", "false",
              "Let onmt-preprocess replace the vocabulary and a learned subword model. onmt-train "
              "never does."),
      choice("preset", "",
             "transformer-tiny transformer-small transformer-base transformer-big finetune",
             "Fills in a model, optimizer, batch size and schedule; finetune takes the model of "
             "train_from. Your own keys win."),
      text("encoding",
           "Of files that are neither UTF-8 nor UTF-16, such as windows-1252 or Shift_JIS."),
      choice("on_invalid", "error", "error skip replace",
             "For a pair that is not valid text: stop, drop it, or read its bad bytes as U+FFFD. "
             "Both of the latter drop a table's malformed rows."),
      choice("skip_empty_level", "warning", "silent warning error",
             "For a pair with an empty side: drop it, drop it and warn, or stop."),
      text("src_lang", "The source's language code: for TMX, a table's header and normalize."),
      text("tgt_lang", kSameForTarget),
      boolean("dedupe", "false", "Store only the first of equal pairs in each training corpus."),
      integer("valid_split", "0", {.max = 100000},
              "Hold out this many pairs of the first training corpus for validation. Their copies "
              "leave all training corpora."),
      integer("valid_split_seed", "0", {}, "Decides which pairs those are."),
      integer("shard_size", "1000000", {}, "Pairs per shard; 0 is one shard per corpus."),
      boolean("pretokenize", "false",
              "Store ids beside the shards, so that training need not transform text. The batches "
              "are the same."),
      integer("num_threads", "0", {.max = 64},
              "Threads for preprocessing; 0 is one per core, up to 8. No result depends on it."),
  };
}

std::vector<OptionSpec> inspection_options() {
  return {
      text("dump", "Print this corpus's stored pairs as TSV, and do no more."),
      boolean("dump_samples", "false",
              "Print ten pairs of each corpus as the model will see them, and write the first "
              "n_sample, or 1000, to sample/NAME.sample.src and .tgt beside save_data."),
  };
}

std::vector<OptionSpec> transform_options() {
  return {
      list("transforms", kTransformNames, "What is done to each pair, in order."),
      integer("src_seq_length", "", kPositive,
              "Most source tokens that filtertoolong keeps. Unset: 192. With train_src, also the "
              "most words stored; unset: 50."),
      integer("tgt_seq_length", "", kPositive,
              "The same for the target. filtertoolong counts its start and end tokens too."),
      integer("src_seq_length_trunc", "", {},
              "Cut a longer source to this many tokens, prefix and suffix included, in training "
              "and validation. src_seq_length judges what is left. Unset or 0: no cut."),
      integer("tgt_seq_length_trunc", "", {}, kSameForTarget),
      text("src_prefix", "Tokens that the prefix transform puts before the source."),
      text("tgt_prefix", kSameForTarget),
      text("src_suffix", "Tokens that the suffix transform puts after the source."),
      text("tgt_suffix", kSameForTarget),
      boolean("add_source_eos", "false",
              "End each source with the end token, after all transforms, as Marian does."),
      boolean("penn", "true", "normalize: rewrite backticks and doubled apostrophes."),
      boolean("norm_quote_commas", "true",
              "normalize: order quotes, commas and periods as en, de, es or fr does."),
      boolean("norm_numbers", "true",
              "normalize: a no-break space between digits becomes a period, or a comma for de, es, "
              "cs and fr."),
      boolean("pre_replace_unicode_punct", "false",
              "normalize: CJK and full-width punctuation and digits become ASCII."),
      boolean("post_remove_control_chars", "false",
              "normalize: delete the characters of Unicode's category C."),
      boolean("src_eq_tgt", "true", "clean: drop a pair whose sides are equal."),
      boolean("same_char", "true", "clean: drop one with a non-digit four times running."),
      boolean("same_word", "true",
              "clean: drop one with a word, or a phrase of up to 256 bytes, three times running."),
      real("avg_tok_min", "", {},
           "clean: fewest characters per token, spaces included. Unset: 3, and no limit for a "
           "script without spaces."),
      real("avg_tok_max", "", {}, "clean: the most. Unset: 20, or likewise no limit."),
      real("src_tgt_ratio", "", kPositive,
           "clean: highest ratio of the sides' tokens, each plus 1. Unset: 2, or likewise no "
           "limit."),
      words("scripts_ok",
            "clean: the Unicode scripts allowed beside Common and Inherited. Unset: Latin, and for "
            "each side those that a sample is written in."),
      words("scripts_nok", "clean: scripts that are never allowed."),
      real("upper_corpus_ratio", "0.01", kShare, "uppercase: the share of pairs that it changes."),
      real("switchout_temperature", "1.0", {}, "A higher one replaces fewer tokens."),
      real("tokendrop_temperature", "1.0", {}, "A higher one deletes fewer tokens."),
      real("tokenmask_temperature", "1.0", {}, "A higher one masks fewer tokens."),
  };
}

std::vector<OptionSpec> subword_options() {
  return {
      path("src_subword_model", "",
           "A SentencePiece model, or for BPE a file of merges. Unset, tokenize learns "
           "{save_data}.subwords.model."),
      path("tgt_subword_model", "", "The target's model. Unset: the source's."),
      boolean("learn_subwords", "false",
              "Learn one model for both sides into src_subword_model if that file is missing: "
              "merges for BPE, else a SentencePiece model."),
      integer("learn_subwords_size", "", kPositive,
              "Most pieces or merges in a learned model. Unset: chosen from the corpus for "
              "tokenize, else 32000."),
      integer("src_subword_nbest", "1", kNBest,
              "In training, SentencePiece samples among this many best segmentations; -1 is all, "
              "and 0 and 1 are no sampling."),
      integer("tgt_subword_nbest", "1", kNBest, kSameForTarget),
      real("src_subword_alpha", "0", kShare,
           "In training, a unigram model's probabilities are raised to this power; in BPE, a merge "
           "is dropped with this probability."),
      real("tgt_subword_alpha", "0", kShare, kSameForTarget),
      path("src_subword_vocab", "",
           "Tokens with counts. Pieces that it lacks, or has fewer than src_vocab_threshold times, "
           "are cut further."),
      path("tgt_subword_vocab", "", kSameForTarget),
      integer("src_vocab_threshold", "0", {}, "0 leaves src_subword_vocab unused."),
      integer("tgt_vocab_threshold", "0", {}, kSameForTarget),
      choice("src_subword_type", "", kSubwordTypes,
             "The kind of model that onmt_tokenize applies. Unset: none."),
      choice("tgt_subword_type", "", kSubwordTypes, "The target's. Unset: the source's."),
      mapping("src_onmttok_kwargs",
              "The OpenNMT Tokenizer's options for onmt_tokenize. Unset: {mode: none}."),
      mapping("tgt_onmttok_kwargs", "The target's. Unset: the source's."),
  };
}

std::vector<OptionSpec> flag_style_options() {
  return {
      words("train_src", "Training source files, one for each corpus, instead of data."),
      words("train_tgt", "Their target files."),
      words("train_ids", "A name for each of those corpora; needed for more than one."),
      path("valid_src", "", "Validation source file."),
      path("valid_tgt", "", "Validation target file."),
      boolean("filter_valid", "false",
              "Drop validation pairs over src_seq_length or tgt_seq_length words too."),
  };
}

std::vector<OptionSpec> prefix_options() {
  return {
      words("data_ids", "With data as a prefix, the train_ids to train on. Unset: all."),
      integers("data_weights", {.max = 1e6},
               "Each one's share of the pairs drawn. Unset: 1 for each."),
  };
}

std::vector<OptionSpec> vocabulary_options() {
  OptionSpec start_token =
      text("decoder_start_token",
           "The decoder's first input. It is added to the target vocabulary if that lacks it.");
  start_token.fallback = "<s>";
  return {
      path("src_vocab", "",
           "Source vocabulary: a list of tokens, or SentencePiece's .vocab or .model. Created if "
           "missing. Unset: {save_data}.vocab.src."),
      path("tgt_vocab", "",
           "Target vocabulary, unused with share_vocab. Unset: {save_data}.vocab.tgt."),
      boolean("share_vocab", "false", "One vocabulary for both sides, under the source's limits."),
      integer("n_sample", "-1", kOrMinusOne,
              "Count the vocabulary on the first N pairs of each corpus; -1 and 0 count all. "
              "Training always uses every pair."),
      integer("src_vocab_size", "", {},
              "Most source tokens, specials included; 0 is no limit. Unset: 32768, or 50000 with "
              "train_src, and no limit with tokenize or SentencePiece's own list."),
      integer("tgt_vocab_size", "", {}, "The same for the target."),
      integer("src_words_min_frequency", "0", {}, "Leave out source tokens with a lower count."),
      integer("tgt_words_min_frequency", "0", {}, "The same for the target."),
      integer("vocab_size_multiple", "8", {.min = 1, .max = 4096},
              "Round the size up to a multiple of this with filler tokens."),
      words("default_specials",
            "The tokens with the first ids: `<unk>`, `<blank>`, `<s>` and `</s>` in any order, "
            "then any others to reserve. Unset: those four."),
      start_token,
  };
}

std::vector<OptionSpec> own_corpus_options() {
  OptionSpec weight =
      real("weight", "1", {.max = 1e6},
           "The corpus's share of the pairs drawn, before filtering; 0 is never drawn. Corpora "
           "with size get weights in proportion to their pairs, with a mean of 1.");
  weight.choices = "size";
  return {
      path("path_src", "", "Source sentences, one per line. Here and below, - is standard input."),
      path("path_tgt", "", "Their translations, line by line."),
      path("path_tsv", "", "Instead, a table with a pair in each row."),
      path("path_tmx", "", "Instead, a translation memory. It needs src_lang and tgt_lang."),
      words("tsv_columns",
            "The source's column and the target's, by number from 1 or by title. This and the next "
            "three are told from the table if unset."),
      boolean("tsv_header", "", "Whether the first row holds titles."),
      boolean("tsv_quotes", "", "Whether cells are quoted as a spreadsheet does it."),
      choice("tsv_delimiter", "", "tab comma semicolon", "What divides the cells."),
      weight,
      choice("role", "", "train valid",
             "valid makes it one more validation set, as the name valid does."),
  };
}

}  // namespace

std::vector<OptionGroup> data_option_groups() {
  using enum Command;
  return {{"Data", {preprocess, train}, data_options()},
          {"Flag-style input", {preprocess}, flag_style_options()},
          {"Flag-style corpora", {train}, prefix_options()},
          {"Looking at the data", {preprocess}, inspection_options()},
          {"Transforms", {preprocess, train}, transform_options()},
          {"Subwords", {preprocess, train}, subword_options()},
          {"Vocabulary", {preprocess, train}, vocabulary_options()}};
}

std::span<const OptionSpec> corpus_options() {
  static const std::vector<OptionSpec> options = [] {
    std::vector<OptionSpec> all = own_corpus_options();
    for_each_token(kCorpusOverrides, [&](std::string_view name) {
      OptionSpec& option = all.emplace_back(*find_option(Command::preprocess, name));
      option.fallback = option.help = {};
    });
    return all;
  }();
  return options;
}

}  // namespace onmt
