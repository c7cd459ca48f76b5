// terminology and inlinetags, their marks, and the way of word alignments through all transforms.

#include <fmt/format.h>

#include <algorithm>
#include <catch2/generators/catch_generators.hpp>
#include <set>

#include "data/base/json.h"
#include "tests/support/checks.h"
#include "tests/support/recipes.h"
#include "transforms/pipeline.h"
#include "transforms/pipeline_json.h"
#include "transforms/pipeline_options.h"
#include "transforms/terms/dictionary.h"
#include "transforms/text/terminology.h"

namespace onmt::test {
namespace {

// It marks all that it may, with short marks, and has the fixtures' subword models.
PipelineSettings marking_pipeline(const std::string& yaml) {
  write_file(
      "terms",
      "\"house\"\t\"Haus\"\nsmall dog\tkleiner Hund\ndog\tKöter\ndog\tHund\ngarden\tGarten\n");
  PipelineSettings settings = pipeline_settings(parse_yaml(Command::preprocess, yaml + R"(
termbase_path: terms
term_corpus_ratio: 1
term_example_ratio: 1
src_term_stoken: <S>
tgt_term_stoken: <T>
tgt_term_etoken: <E>
tags_dictionary_path: terms
tags_corpus_ratio: 1
max_tags: 2
paired_stag: <b#>
paired_etag: </b#>
isolated_tag: <i#>
)")
                                                    .settings);
  Dictionaries loaded;
  settings.load_dictionaries(loaded);
  settings.tags = settings.affixes(Side::source);
  if (const SubwordType type = settings.subword_types.source; type != SubwordType::none) {
    const auto model =
        load_subword_model(type, source_dir() / "tests/fixtures/transforms" /
                                     (type == SubwordType::bpe ? "merges.txt" : "unigram.model"));
    settings.subword_models = {model, model};
  }
  return settings;
}

// All that training makes of a pair, as "source|target".
std::set<std::string> training_forms(const PipelineSettings& settings, std::string_view source,
                                     std::string_view target) {
  Pipeline pipeline(settings);
  std::set<std::string> forms;
  TokenPair tokens;
  for (std::uint64_t key = 0; key < 300; ++key) {
    REQUIRE(pipeline.apply({1, source, target}, tokens, key).empty());
    forms.insert(join_tokens(tokens.source) + '|' + join_tokens(tokens.target));
  }
  return forms;
}

using Forms = std::set<std::string>;

TEST_CASE("a glossary's terms are found as whole words, in any case and with short endings") {
  const TermIndex index(
      {{"file", ""}, {"file name", ""}, {"US", ""}, {"us", ""}, {"query", ""}, {"文件", ""}});
  const auto found = [&](std::string_view text) {
    Tokens all;
    for (const auto& [begin, end, term, is_exact] : index.find(text))
      all.push_back(
          fmt::format("{}:{}{}", text.substr(begin, end - begin), term, is_exact ? "" : "~"));
    return all;
  };
  CHECK(found("The File  name (files), profile and filesystem") ==
        Tokens{"File  name:1", "files:0~"});
  CHECK(found("Tell us of the US user's queries") == Tokens{"us:3", "US:2", "queries:4~"});
  CHECK(found("打开文件。") == Tokens{"文件:5"});
}

TEST_CASE_METHOD(ScratchFolder,
                 "terminology gives some terms the translation that the target has") {
  PipelineSettings settings = marking_pipeline("transforms: [terminology]");
  CHECK(training_forms(settings, "Dogs, dog (houses) garden", "Hund (Hauses)") ==
        Forms{"Dogs, <S> dog <T> Hund <E> (houses) garden|Hund (Hauses)",
              "Dogs, dog ( <S> houses <T> Haus <E> ) garden|Hund (Hauses)",
              "Dogs, <S> dog <T> Hund <E> ( <S> houses <T> Haus <E> ) garden|Hund (Hauses)"});
  CHECK(training_forms(settings, "a ｟dog｠ ｟fuzzy｠ house", "Hund Haus") ==
        Forms{"a ｟dog｠ ｟fuzzy｠ house|Hund Haus"});
  settings.options["term_example_ratio"] = 0.4;
  CHECK(training_forms(settings, "a house", "Haus") == Forms{"a house|Haus"});
  CHECK(training_forms(settings, "a small dog", "kleiner Hund") ==
        Forms{"a <S> small dog <T> kleiner Hund <E>|kleiner Hund"});

  TokenPair tokens;
  REQUIRE(Pipeline(settings).apply({1, "a small dog", "kleiner Hund"}, tokens).empty());
  CHECK(join_tokens(tokens.source) == "a small dog");
}

TEST_CASE_METHOD(ScratchFolder, "inlinetags puts the same tags on both sides") {
  CHECK(training_forms(marking_pipeline("transforms: [inlinetags]"), "the house", "Haus da") ==
        Forms{"the <b1> house </b1>|<b1> Haus </b1> da", "the <b2> house </b2>|<b2> Haus </b2> da",
              "the <i1> house|<i1> Haus da", "the <i2> house|<i2> Haus da"});
}

TEST_CASE_METHOD(ScratchFolder, "marks stay whole through each tokenizer, also in translation") {
  const std::string tokenizer =
      GENERATE("tokenize", "sentencepiece", "bpe", "marian",
               "onmt_tokenize]\nsrc_onmttok_kwargs: {mode: aggressive, joiner_annotate: true}\n#");
  const PipelineSettings trained =
      marking_pipeline("transforms: [terminology, inlinetags, " + tokenizer + "]");
  PipelineSettings stored = pipeline_from_json(pipeline_to_json(trained.for_translation()));
  stored.subword_models = trained.subword_models;
  CHECK(stored.transforms.size() == 1);
  const TermMarks marks = TermMarks::of(stored.marks).value_or(TermMarks());
  Pipeline pipeline(stored);
  const Tokens tokens = pipeline.apply_to_source('(' + marks.annotate("house", "Haus") + ").");
  for (const char* mark : {"<S>", "<T>", "<E>"}) CHECK(std::ranges::count(tokens, mark) == 1);
  CHECK(pipeline.restore(pipeline.apply_to_target("der <b3> Hund </b3>")) == "der <b3> Hund </b3>");
}

TEST_CASE_METHOD(ScratchFolder, "a malformed dictionary is refused with its line") {
  const auto [text, message] = GENERATE(table<std::string, std::string>({
      {"a\tb\nc d\n", "terms:2: a line must be a term, a tab and its translation"},
      {"a\tb\tc\n", "this has 3 columns"},
      {"\tb\n", "terms:1: the term or its translation is empty"},
      {std::string(2000, 'a') + "\tb\n", "longer than the limit"},
      {"\n\n", "terms has no terms"},
  }));
  write_file("terms", text);
  CHECK_THAT(error_of([] { const TermDictionary dictionary("terms"); }),
             ContainsSubstring(message));
}

// The letters of some tokens in lower case, without any tokenizer's signs.
std::string letters_of(const Tokens& tokens, std::int32_t begin, std::int32_t end) {
  std::string text;
  for (const std::string& token : std::span(tokens)
                                      .first(static_cast<std::size_t>(end))
                                      .subspan(static_cast<std::size_t>(begin))) {
    if (token.find("｟mrk_") == std::string::npos) text += ascii_lower_case(token);
  }
  std::erase_if(text, [](char byte) { return byte < 'a' || byte > 'z'; });
  return text;
}

TEST_CASE_METHOD(ScratchFolder, "linked tokens spell the linked words, whatever the transforms") {
  const std::string yaml = GENERATE(
      "transforms: []", "transforms: [tokenize]",
      "transforms: [sentencepiece]\nsrc_subword_nbest: -1\nsrc_subword_alpha: 0.1",
      "transforms: [bpe]\nsrc_subword_alpha: 0.3\ntgt_subword_alpha: 0.3",
      "transforms: [onmt_tokenize]\nsrc_onmttok_kwargs: {mode: aggressive}",
      "transforms: [onmt_tokenize]\nsrc_subword_type: bpe\n"
      "src_onmttok_kwargs: {mode: aggressive, joiner_annotate: true, case_markup: true}",
      "transforms: [normalize, uppercase, prefix, tokenize, suffix]\nupper_corpus_ratio: 0.5\n"
      "src_prefix: <x> <y>\ntgt_suffix: <z>",
      "transforms: [terminology, inlinetags, tokenize]",
      "transforms: [inlinetags, terminology, bpe]");
  CAPTURE(yaml);
  const PipelineSettings settings = marking_pipeline(yaml);
  Pipeline plain(settings);
  Pipeline pipeline(settings);
  pipeline.follow_alignments(settings.marks);
  const TextPair pair{1, "The  dog ( never ) leaves THIS OLD (house), 12 times",
                      "Dieses alte Haus verlaesst der Hund nie!",
                      "0-4 1-5 3-6 5-3 6-0 7-1 8-2 8-1"};
  for (std::uint64_t key = 0; key < 20; ++key) {
    TokenPair tokens;
    TokenPair expected;
    REQUIRE(pipeline.apply(pair, tokens, key).empty());
    REQUIRE(plain.apply(pair, expected, key).empty());
    CHECK(tokens == expected);
    Forms spelled;
    for (const TokenLink& link : pipeline.links().value_or(std::vector<TokenLink>())) {
      const std::string source = letters_of(tokens.source, link.source_begin, link.source_end);
      if (!source.empty())
        spelled.insert(source + '-' +
                       letters_of(tokens.target, link.target_begin, link.target_end));
    }
    CHECK(spelled == Forms{"the-der", "dog-hund", "never-nie", "leaves-verlaesst", "this-dieses",
                           "old-alte", "house-haus", "house-alte"});
  }
}

TEST_CASE_METHOD(ScratchFolder, "tokens that are dropped or cut off lose their links") {
  const PipelineSettings settings = marking_pipeline(
      "transforms: [tokendrop, suffix]\ntokendrop_temperature: 0.3\nsrc_suffix: "
      "z\nsrc_seq_length_trunc: 4");
  const Vocabulary words(split_tokens("<unk> <blank> <s> </s> a b c d e z"));
  const Vocabularies vocabularies{words, words};
  Pipeline pipeline(settings, &vocabularies);
  pipeline.follow_alignments(settings.marks);
  for (std::uint64_t key = 0; key < 50; ++key) {
    TokenPair tokens;
    if (!pipeline.apply({1, "a b c d e", "e d c b a", "0-4 1-3 2-2 3-1 4-0"}, tokens, key).empty())
      continue;
    std::vector<TokenLink> expected;
    for (std::int32_t at = 0; const std::string& token : tokens.source) {
      const auto same = static_cast<std::int32_t>(std::ranges::find(tokens.target, token) -
                                                  tokens.target.begin());
      if (same < std::ssize(tokens.target)) expected.push_back({at, at + 1, same, same + 1});
      ++at;
    }
    CHECK(pipeline.links() == expected);
  }
}

}  // namespace
}  // namespace onmt::test
