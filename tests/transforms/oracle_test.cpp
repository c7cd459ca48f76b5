// tests/fixtures/transforms holds what pyonmttok, subword-nmt, spm_encode and OpenNMT-py make of a
// few sentences. `scripts/check-transforms --write-fixtures` writes it.

#include <cmath>

#include "data/base/json.h"
#include "onmt/preprocess/subwords.h"
#include "tests/support/checks.h"
#include "tests/support/recipes.h"
#include "transforms/pipeline.h"
#include "transforms/pipeline_json.h"

namespace onmt::test {
namespace {

class Fixtures : public ScratchFolder {
 public:
  Fixtures() {
    std::filesystem::copy(source_dir() / "tests/fixtures/transforms", ".");
    expected = Json::parse(read_file("expected.json"));
  }

  static PipelineSettings settings_of(Json options) {
    options["data"]["text"] = {{"path_src", "a"}, {"path_tgt", "b"}};
    Recipe recipe = parse_yaml(Command::preprocess, options.dump());
    const DataOptions data = data_options(recipe);
    PipelineSettings settings = data.corpora[0].pipeline;
    settings.subword_models = load_subword_models(data);
    return settings;
  }

  Json expected;
};

TEST_CASE_METHOD(Fixtures, "transforms give the tokens of the tools that they follow") {
  const Tokens lines = split_lines(read_file("sentences.txt"));
  REQUIRE(expected["cases"].size() > 20);
  for (const Json& known : expected["cases"]) {
    CAPTURE(known["options"].dump());
    const PipelineSettings settings = settings_of(known["options"]);
    Pipeline pipeline(settings);
    // As a checkpoint keeps it.
    PipelineSettings stored = pipeline_from_json(pipeline_to_json(settings.for_translation()));
    stored.subword_models = settings.subword_models;
    Pipeline translation(stored);
    for (std::size_t line = 0; line < lines.size(); ++line) {
      TokenPair tokens;
      if (!pipeline.apply({line, lines[line], lines[line]}, tokens).empty()) tokens = {};
      CHECK(join_tokens(tokens.source) == known["tokens"][line].get<std::string>());
      if (!tokens.source.empty()) CHECK(translation.apply_to_source(lines[line]) == tokens.source);
      if (known["restored"].is_null()) continue;
      CHECK(split_tokens(translation.restore(tokens.source)) ==
            split_tokens(known["restored"][line].get<std::string>()));
    }
  }
}

TEST_CASE_METHOD(Fixtures, "bpe drops merges as subword-nmt does, and its output is joined again") {
  Pipeline pipeline(settings_of(
      {{"transforms", "bpe"}, {"src_subword_model", "merges.txt"}, {"src_subword_alpha", 0.3}}));
  constexpr int kDraws = 10000;
  std::map<std::string, double> shares;
  TokenPair tokens;
  for (std::uint64_t line = 0; line < kDraws; ++line) {
    std::ignore = pipeline.apply({line, "singing", "a"}, tokens, /*training_key=*/7);
    shares[join_tokens(tokens.source)] += 1.0 / kDraws;
  }
  REQUIRE(expected["bpe_dropout_0.3"].size() > 4);
  for (const auto& [pieces, count] : expected["bpe_dropout_0.3"].items()) {
    CAPTURE(pieces);
    CHECK(std::abs(shares[pieces] - (count.get<double>() / 100000)) < 0.015);
    CHECK(pipeline.restore(split_tokens(pieces + " it@@")) == "singing it");
  }
}

TEST_CASE_METHOD(Fixtures, "merges are read as any text is, and a wrong line is named") {
  const auto pieces = [](const std::string& merges) {
    write_file("codes", merges);
    return Pipeline(settings_of({{"transforms", "bpe"}, {"src_subword_model", "codes"}}))
        .apply_to_source("abc");
  };
  const std::string merges = "#version: 0.2\r\nx \u2028\r\nb c</w>";
  CHECK(pieces(gzip("\uFEFF" + merges)) == Tokens{"a@@", "bc"});
  CHECK(pieces(encoded_as("UTF-16BE", "\uFEFF" + merges)) == Tokens{"a@@", "bc"});
  CHECK(pieces("b c</w> 12\n") == Tokens{"a@@", "bc"});
  CHECK_THAT(error_of([&] { pieces("a b\nc\n"); }), ContainsSubstring("codes:2: found 'c'"));
  CHECK_THAT(error_of([&] { pieces(read_file("bpe.model")); }),
             ContainsSubstring("a SentencePiece model"));
  CHECK_THAT(error_of([&] { pieces("the 120\n, 90\nand 80\n"); }),
             ContainsSubstring("is a vocabulary"));
  CHECK(pieces("1 9\n19 9\n") == Tokens{"a@@", "b@@", "c"});
}

TEST_CASE_METHOD(Fixtures,
                 "tokenizer options are a mapping or a literal, and wrong ones are named") {
  const auto tokens = [](const Json& kwargs) {
    return Pipeline(settings_of({{"transforms", "onmt_tokenize"}, {"src_onmttok_kwargs", kwargs}}))
        .apply_to_source("ab, c");
  };
  CHECK(tokens(
            {{"mode", "aggressive"}, {"joiner_annotate", true}, {"segment_alphabet", {"Latin"}}}) ==
        Tokens{"a￭", "b", "￭,", "c"});
  CHECK(tokens("{'mode': 'space', 'case_markup': False, 'lang': None}") == Tokens{"ab,", "c"});
  const auto refusal = [&](const char* kwargs) { return error_of([&] { tokens(kwargs); }); };
  CHECK_THAT(refusal("{'case_feature': True}"),
             ContainsSubstring("'case_feature' is not implemented"));
  CHECK_THAT(refusal("{'case_markup': True}"), ContainsSubstring("so mode must be conservative"));
  CHECK_THAT(refusal("{'joiner_anotate': True}"), ContainsSubstring("mean 'joiner_annotate'"));
  CHECK_THAT(refusal("{'mode': 'agressive'}"), ContainsSubstring("mode must be one of"));
  CHECK_THAT(refusal("dict(mode='space')"), ContainsSubstring("must be a mapping"));
}

}  // namespace
}  // namespace onmt::test
