#include <algorithm>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>

#include "tests/support/checks.h"
#include "transforms/pipeline.h"

namespace onmt::test {
namespace {

const Vocabularies& vocabularies() {
  static const Vocabulary both(split_tokens("<unk> <blank> <s> </s> <mask> a b c d x y"));
  static const Vocabularies pair{both, both};
  return pair;
}

TEST_CASE("token noise changes k of n tokens with a chance in proportion to exp(-temperature k)") {
  const std::string name = GENERATE("switchout", "tokendrop", "tokenmask");
  const double temperature = GENERATE(0.0, 0.7);
  CAPTURE(name, temperature);
  Pipeline pipeline({.transforms = {name}, .options = {{name + "_temperature", temperature}}},
                    &vocabularies());
  const Tokens words{"a", "b", "c", "d"};
  constexpr int kDraws = 8000;
  std::array<double, 5> share_by_count{};
  std::array<double, 4> share_by_position{};
  bool has_special = false;
  bool changes_target = false;
  TokenPair tokens;
  for (std::uint64_t line = 0; line < kDraws; ++line) {
    std::ignore = pipeline.apply({line, "a b c d", "a b c d"}, tokens, /*training_key=*/1);
    std::size_t changed = 0;
    for (std::size_t at = 0; at < words.size(); ++at) {
      const bool is_changed = name == "tokendrop"
                                  ? std::ranges::count(tokens.source, words[at]) == 0
                                  : tokens.source.at(at) != words[at];
      changed += is_changed ? 1 : 0;
      share_by_position.at(at) += is_changed ? 1.0 / kDraws : 0;
    }
    share_by_count.at(changed) += 1.0 / kDraws;
    has_special |= std::ranges::any_of(tokens.source, is_special_token);
    changes_target |= tokens.target != words;
  }
  const auto weight = [&](std::size_t count) {
    return std::exp(-temperature * static_cast<double>(count));
  };
  for (std::size_t count = 0; count < 4; ++count) {
    const double expected = weight(count) / (weight(0) + weight(1) + weight(2) + weight(3));
    CHECK(std::abs(share_by_count.at(count) - expected) < 0.02);
  }
  CHECK(share_by_count[4] == 0);
  CHECK(std::ranges::max(share_by_position) - std::ranges::min(share_by_position) < 0.03);
  CHECK_FALSE(has_special);
  CHECK(changes_target == (name != "tokenmask"));
}

TEST_CASE("uppercase takes its share of the pairs, both sides at once, and spares tags") {
  Pipeline pipeline(
      {.transforms = {"uppercase"}, .options = {{"upper_corpus_ratio", 0.25}}, .tags = {"<2de>"}});
  const TokenPair capitals{{"<2de>", "ETE"}, {"STRASSE", "ЕЛКА"}};
  int changed = 0;
  TokenPair tokens;
  for (std::uint64_t line = 0; line < 4000; ++line) {
    std::ignore = pipeline.apply({line, "<2de> été", "Straße ёлка"}, tokens, /*training_key=*/1);
    changed += tokens == capitals ? 1 : 0;
  }
  CHECK(std::abs(changed - 1000) < 100);
}

TEST_CASE("random transforms do nothing in validation and translation") {
  Pipeline pipeline({.transforms = {"uppercase", "switchout", "tokendrop", "tokenmask"},
                     .options = {{"upper_corpus_ratio", 1.0},
                                 {"switchout_temperature", 0.0},
                                 {"tokendrop_temperature", 0.0},
                                 {"tokenmask_temperature", 0.0}}},
                    &vocabularies());
  TokenPair tokens;
  for (std::uint64_t line = 0; line < 20; ++line) {
    CHECK(pipeline.apply({line, "a b c d", "x y"}, tokens).empty());
    CHECK(tokens == TokenPair{{"a", "b", "c", "d"}, {"x", "y"}});
  }
  CHECK(pipeline.apply_to_source("a b c d") == tokens.source);
}

std::string reason(std::string_view source, std::string_view target, OptionValues options = {},
                   std::string_view target_sample = "ein Satz") {
  PipelineSettings clean{.transforms = {"clean"}, .options = std::move(options)};
  clean.adapt_to_corpus([&](const PairVisitor& visit) { visit({1, "a sentence", target_sample}); });
  TokenPair tokens;
  return std::string(Pipeline(clean).apply({1, source, target}, tokens));
}

TEST_CASE("clean names the rule that a pair breaks") {
  CHECK(reason("the cat", "die Katze").empty());
  CHECK(reason("the cat", "the cat") == "clean.src_eq_tgt");
  CHECK(reason("cat", "eine sehr kleine").empty());
  CHECK(reason("cat", "eine sehr kleine Katze") == "clean.src_tgt_ratio");
  CHECK(reason("the cat", "die кошка") == "clean.scripts");
  CHECK(reason("the cat", "die кошка", {{"scripts_ok", Tokens{"Latin", "Cyrl"}}}).empty());
  CHECK(reason("the cat", "die Katze", {{"scripts_nok", Tokens{"Latin"}}}) == "clean.scripts");
  CHECK(reason("the caaaat", "die Katze") == "clean.same_char");
  CHECK(reason("the cat sat", "nein nein nein danke") == "clean.same_word");
}

TEST_CASE("clean keeps a corpus in another script, with or without spaces") {
  const std::string english = "The small cat sleeps on the warm windowsill all day.";
  const std::string russian = "Маленькая кошка весь день спит на тёплом подоконнике у TV.";
  const std::string chinese = "那只小猫整天都在温暖的窗台上睡觉，一动也不动，真可爱。";
  CHECK(reason(english, russian, {}, russian).empty());
  CHECK(reason(english, chinese, {}, chinese).empty());
  CHECK(reason(english, russian, {}, chinese) == "clean.scripts");
  CHECK(reason(english, chinese, {{"src_tgt_ratio", 2.0}}, chinese) == "clean.src_tgt_ratio");
}

}  // namespace
}  // namespace onmt::test
