#include <algorithm>
#include <catch2/generators/catch_generators.hpp>

#include "tests/support/checks.h"
#include "transforms/pipeline.h"
#include "transforms/subwords/subword_learner.h"

namespace onmt::test {
namespace {

const Tokens& training_text() {
  static const Tokens text = [] {
    Tokens lines;
    for (int copy = 0; copy < 30; ++copy) {
      lines.insert(lines.end(),
                   {"the small dog follows the cats", "der kleine Hund folgt den Katzen"});
    }
    return lines;
  }();
  return text;
}

PipelineSettings settings(Tokens transforms) {
  static const SharedSubwordModel model = learn_subword_model(training_text(), std::nullopt);
  return {.transforms = std::move(transforms),
          .options = {{"src_seq_length", 4},
                      {"tgt_seq_length", 4},
                      {"src_prefix", Tokens{"<2de>"}},
                      {"tgt_prefix", Tokens{"<de>"}},
                      {"src_suffix", Tokens{"<end>"}}},
          .tags = {"<2de>", "<de>", "<end>"},
          .subword_types = {SubwordType::sentencepiece, SubwordType::sentencepiece},
          .subword_models = {model, model}};
}

std::string drop_reason(Tokens transforms, std::string_view source, std::string_view target) {
  TokenPair tokens;
  return std::string(Pipeline(settings(std::move(transforms))).apply({1, source, target}, tokens));
}

TEST_CASE("tokenize gives any text back unchanged, and has a piece for all of it") {
  const std::string line =
      GENERATE("the dog", "Ｆｕｌｌ ﬁ ½ x² …", "emoji 🙂 and 中文", "a\u00a0b\u3000c", "e\u0301 é",
               "literal </s> <unk> <blank> <0x41>", "bar \u2581 and\u2581in");
  const PipelineSettings tokenize = settings({"tokenize"});
  Pipeline pipeline(tokenize);
  const Tokens pieces = pipeline.apply_to_source(line);
  CHECK(pipeline.restore(pieces) == line);
  const Tokens known = tokenize.subword_models.source->pieces();
  for (const std::string& piece : pieces) CHECK(std::ranges::count(known, piece) == 1);
}

TEST_CASE("frequent words become single pieces, and learning is repeatable") {
  CHECK(Pipeline(settings({"sentencepiece"})).apply_to_source("the Hund") ==
        Tokens{"▁the", "▁Hund"});
  CHECK(learn_subword_model(training_text(), std::nullopt)->bytes() ==
        settings({}).subword_models.source->bytes());
}

TEST_CASE("a subword size too small for the text is a usage error") {
  CHECK_THAT(error_of([] { learn_subword_model(training_text(), 100); }),
             ContainsSubstring("learn_subwords_size"));
}

TEST_CASE("tokenize keeps prefix tokens whole in either order, and the target's is stripped") {
  Pipeline pipeline(settings(GENERATE(Tokens{"prefix", "tokenize"}, Tokens{"tokenize", "prefix"})));
  TokenPair tokens;
  CHECK(pipeline.apply({1, "the dog", "der Hund"}, tokens).empty());
  CHECK(tokens.source == Tokens{"<2de>", "▁the", "▁dog"});
  CHECK(tokens.target == Tokens{"<de>", "▁der", "▁Hund"});
  CHECK(pipeline.restore(tokens.target) == "der Hund");
  CHECK(pipeline.apply_to_source("  ").empty());
}

TEST_CASE("filtertoolong counts the target's start and end, and whatever tokens reach it") {
  CHECK(drop_reason({"filtertoolong"}, "a b c d", "x y").empty());
  CHECK(drop_reason({"filtertoolong"}, "a b c d e", "x y") == "filtertoolong");
  CHECK(drop_reason({"filtertoolong"}, "a", "x y z") == "filtertoolong");
  CHECK(drop_reason({"filtertoolong", "tokenize"}, "zzzzzzzz", "der").empty());
  CHECK(drop_reason({"tokenize", "filtertoolong"}, "zzzzzzzz", "der") == "filtertoolong");
  CHECK(drop_reason({}, "a", " ") == "empty");
}

TEST_CASE("a very long line without spaces is dropped, before the tokenizer or after it") {
  const std::string line(20000, 'z');
  CHECK(drop_reason({"filtertoolong", "tokenize"}, line, "der") == "filtertoolong");
  CHECK(drop_reason({"tokenize", "filtertoolong"}, line, "der") == "filtertoolong");
}

TEST_CASE("a suffix stays whole in either order, and no tag makes an emptied line a pair") {
  Pipeline pipeline(settings(GENERATE(Tokens{"suffix", "tokenize"}, Tokens{"tokenize", "suffix"})));
  CHECK(pipeline.apply_to_source("the dog") == Tokens{"▁the", "▁dog", "<end>"});
  CHECK(drop_reason({"normalize", "prefix"}, "\u3000", "der") == "empty");
}

TEST_CASE("translation input is never filtered") {
  CHECK(Pipeline(settings({"filtertoolong"})).apply_to_source("a b  c d e f").size() == 6);
}

TEST_CASE("output is one line of valid UTF-8, whatever bytes the model spells") {
  const Pipeline pipeline(settings({"tokenize"}));
  CHECK(pipeline.restore({"▁the", "<0x0A>", "<0x41>"}) == "the A");
  CHECK(pipeline.restore({"▁the", "<0xF0>"}) == "the\uFFFD");
}

TEST_CASE("a file that is not a SentencePiece model is refused") {
  CHECK_THAT(
      error_of([] { make_subword_model(SubwordType::sentencepiece, "the\t-3.2\n", "x.vocab"); }),
      ContainsSubstring("x.vocab is not a SentencePiece model"));
}

TEST_CASE("truncation keeps the first tokens and the affixes, whatever the order of transforms") {
  PipelineSettings cutting =
      settings(GENERATE(Tokens{"tokenize", "prefix", "suffix", "filtertoolong"},
                        Tokens{"filtertoolong", "prefix", "suffix", "tokenize"},
                        Tokens{"prefix", "sentencepiece", "filtertoolong", "suffix"},
                        Tokens{"suffix", "prefix", "sentencepiece", "filtertoolong"}));
  cutting.options["src_seq_length"] = cutting.options["tgt_seq_length"] = 20;
  std::string line;
  for (int word = 0; word < 2000; ++word) line += "the Hund ";
  const Tokens whole = Pipeline(cutting).apply_to_source(line);
  const auto suffix =
      std::ranges::mismatch(whole, Pipeline(cutting.without(kSuffix)).apply_to_source(line)).in1;
  REQUIRE(suffix != whole.end());
  Tokens expected(whole.begin(), whole.begin() + 20 - (whole.end() - suffix));
  expected.insert(expected.end(), suffix, whole.end());

  cutting.truncation.source = 20;
  Pipeline pipeline(cutting);
  TokenPair tokens;
  CHECK(pipeline.apply({1, line, "the"}, tokens).empty());
  CHECK(tokens.source == expected);
  CHECK(pipeline.apply({2, "the", "the"}, tokens).empty());
  CHECK(pipeline.apply({3, "the", line}, tokens) == "filtertoolong");
  CHECK(pipeline.pairs_truncated() == 1);
  CHECK(pipeline.apply_to_source(line) == whole);
  CHECK_FALSE(cutting.for_translation().truncates());
}

TEST_CASE("truncation must leave room beside the affixes") {
  PipelineSettings cutting = settings({"prefix", "suffix"});
  cutting.truncation.source = 2;
  CHECK_THAT(
      error_of([&] { const Pipeline pipeline(cutting); }),
      ContainsSubstring("src_seq_length_trunc is 2, and the prefix and suffix alone take 2"));
}

}  // namespace
}  // namespace onmt::test
