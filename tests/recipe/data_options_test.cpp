#include <catch2/generators/catch_generators.hpp>

#include "onmt/preprocess/options/data_options.h"
#include "tests/support/checks.h"
#include "tests/support/logged.h"
#include "tests/support/recipes.h"

namespace onmt::test {
namespace {

using Case = std::pair<std::string, std::string>;

DataOptions options_of(const std::string& yaml) {
  Recipe recipe = parse_yaml(Command::train, "data: {a: {path_src: s, path_tgt: t}}\n" + yaml);
  return data_options(recipe);
}

TEST_CASE_METHOD(ScratchFolder, "data options that cannot work are refused by name") {
  const auto [yaml, message] =
      GENERATE(Case{"decoder_start_token: ''", "decoder_start_token is empty"},
               Case{"decoder_start_token: a b", "decoder_start_token: 'a b' is not a token"},
               Case{"default_specials: [<unk>, <s>, </s>]", "default_specials lacks <blank>"},
               Case{"default_specials: []", "default_specials lacks <unk>"},
               Case{"default_specials: [<unk>, <blank>, <s>, </s>, <s>]", "lists '<s>' twice"},
               Case{"transforms: [bpe]", "needs src_subword_model or learn_subwords"},
               Case{"transforms: [onmt_tokenize]\nlearn_subwords: true\nsrc_subword_type: bpe\n"
                    "tgt_subword_type: none\nsrc_onmttok_kwargs: {mode: space}",
                    "src_subword_type and tgt_subword_type must be the same"});
  CHECK_THAT(error_of([&] { options_of(yaml); }), ContainsSubstring(message));
}

TEST_CASE_METHOD(ScratchFolder, "lists of flag-style files and names must agree") {
  const auto [flags, message] = GENERATE(
      Case{"-train_src a b -train_tgt c -train_ids x y", "equally many files, and name 2 and 1"},
      Case{"-train_src a b -train_tgt c d", "train_ids needs one name for each file"},
      Case{"-train_src a -train_tgt c -train_ids x y", "has 2 for 1"},
      Case{"-train_src a b -train_tgt c d -train_ids x x", "train_ids lists 'x' twice"},
      Case{"-train_src -train_tgt c", "needs both train_src and train_tgt"},
      Case{"-train_src a -train_tgt c -valid_src v", "needs both valid_src and valid_tgt"});
  Recipe recipe = parse_flags(Command::preprocess, "-save_data d " + flags);
  CHECK_THAT(error_of([&] { data_options(recipe); }), ContainsSubstring(message));
}

TEST_CASE_METHOD(ScratchFolder, "a data option that can have no effect gets a warning") {
  const auto [yaml, key] =
      GENERATE(Case{"data_ids: [a]", "data_ids"}, Case{"data_weights: [2]", "data_weights"},
               Case{"train_ids: [a]", "train_ids"}, Case{"filter_valid: true", "filter_valid"},
               Case{"src_subword_type: bpe", "src_subword_type"},
               Case{"share_vocab: true\nsrc_vocab: v\ntgt_vocab: w", "tgt_vocab"},
               Case{"share_vocab: true\ntgt_vocab_size: 9", "tgt_vocab_size"},
               Case{"share_vocab: true\ntgt_words_min_frequency: 2", "tgt_words_min_frequency"},
               Case{"transforms: [filtertoolong]\ntgt_seq_length: 9\ntgt_seq_length_trunc: 8",
                    "tgt_seq_length_trunc"});
  CHECK_THAT(log_of([&] { options_of(yaml); }), ContainsSubstring(key + " has no effect"));
}

TEST_CASE_METHOD(ScratchFolder, "the habits of OpenNMT-py's recipes get no warning") {
  const std::string yaml = GENERATE(
      "share_vocab: true\nsrc_vocab: v\ntgt_vocab: ./v\nsrc_vocab_size: 9\ntgt_vocab_size: 9\n"
      "src_words_min_frequency: 2\ntgt_words_min_frequency: 2",
      "transforms: [sentencepiece]\nsrc_subword_model: m\ntgt_subword_model: m\n"
      "src_subword_type: none",
      "transforms: [filtertoolong]\ntgt_seq_length: 9\ntgt_seq_length_trunc: 7",
      "n_sample: 0\noverwrite: True\nskip_empty_level: silent", "n_sample: -1");
  CHECK(log_of([&] { options_of(yaml); }).empty());
}

}  // namespace
}  // namespace onmt::test
