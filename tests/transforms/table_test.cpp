// What the rest of the program derives from the table of transforms.

#include <algorithm>
#include <set>

#include "data/base/json.h"
#include "tests/support/checks.h"
#include "tests/support/recipes.h"
#include "transforms/pipeline.h"
#include "transforms/pipeline_json.h"
#include "transforms/pipeline_options.h"

namespace onmt::test {
namespace {

PipelineSettings pipeline_of_yaml(std::string_view yaml) {
  return pipeline_settings(parse_yaml(Command::preprocess, yaml).settings);
}

TEST_CASE("each row of the table is complete, and shares no name or option with another") {
  std::set<std::string_view> names;
  std::set<std::string_view> keys;
  for (const TransformDescriptor& row : transform_table()) {
    CAPTURE(std::string(row.name));
    CHECK(names.insert(row.name).second);
    for (const OptionSpec& option : row.options.rows) CHECK(keys.insert(option.name).second);
    CHECK((row.make != nullptr));
    CHECK((row.training_only() || row.instructions != nullptr));
    CHECK((row.training_only() || !row.needs_vocabularies));
  }
  CHECK(TransformDescriptor{}.training_only());
}

TEST_CASE("translation leaves out filters and noise, and only noise is random") {
  const PipelineSettings all{
      .transforms = split_tokens("normalize clean uppercase prefix bpe suffix switchout tokendrop "
                                 "tokenmask filtertoolong")};
  CHECK(join_tokens(all.for_translation().transforms) == "normalize prefix bpe suffix");
  CHECK(join_tokens(all.before_vocabulary().transforms) ==
        "normalize clean uppercase prefix bpe suffix filtertoolong");
  const Tokens noise = split_tokens("uppercase switchout tokendrop tokenmask");
  for (const std::string& name : all.transforms) {
    CHECK(PipelineSettings{.transforms = {name}}.is_random() ==
          (std::ranges::count(noise, name) > 0));
  }
}

TEST_CASE("a transform of a later release is kept for translation, and refused there") {
  const PipelineSettings later = PipelineSettings{.transforms = {"rot13"}}.for_translation();
  CHECK_THAT(error_of([&] { const Pipeline pipeline(later); }),
             ContainsSubstring("no transform 'rot13'; upgrade"));
}

// The digest is the one that release 0.1.0 writes into a pretokenized file for this recipe.
TEST_CASE_METHOD(ScratchFolder, "a pipeline has the digest that the first release gave it") {
  PipelineSettings pipeline = pipeline_of_yaml(R"(
transforms: [normalize, clean, onmt_tokenize, prefix, suffix, filtertoolong]
src_subword_type: bpe
src_onmttok_kwargs: {mode: aggressive, joiner_annotate: true, segment_alphabet: [Han]}
src_prefix: <2ru> <x>
src_lang: en
penn: false
avg_tok_max: 30
scripts_nok: [Old Italic]
tgt_seq_length: 99
src_seq_length_trunc: 40
add_source_eos: true
)");
  const SharedSubwordModel merges =
      load_subword_model(SubwordType::bpe, source_dir() / "tests/fixtures/transforms/merges.txt");
  pipeline.tags = pipeline.affixes(Side::source);
  pipeline.subword_models = {merges, merges};
  pipeline.adapt_to_corpus(
      [](const PairVisitor& visit) { visit({1, "the small cat", "маленькая кошка"}); });
  CHECK(pipeline_digest(pipeline) == "dbb52615fe7fa37e");
}

TEST_CASE_METHOD(ScratchFolder, "the options of noise are stored only for the transforms in use") {
  const PipelineSettings pipeline = pipeline_of_yaml(
      "{transforms: [uppercase, tokendrop, tokenmask], tokendrop_temperature: 2,"
      " switchout_temperature: 3}");
  CHECK(pipeline_to_json(pipeline).dump() ==
        R"({"tags":[],"tokendrop_temperature":2.0,"tokenmask_temperature":1.0,)"
        R"("transforms":["uppercase","tokendrop","tokenmask"],"upper_corpus_ratio":0.01})");
}

TEST_CASE("a stored pipeline that lacks a transform's option has its default") {
  const Json stored = pipeline_to_json(
      pipeline_from_json(Json::parse(R"({"transforms":["normalize"],"tags":[],"penn":false})")));
  CHECK(stored.at("penn") == false);
  CHECK(stored.at("norm_numbers") == true);
}

}  // namespace
}  // namespace onmt::test
