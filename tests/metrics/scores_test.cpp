// tests/fixtures/scores holds what sacreBLEU makes of a few sentences. scripts/oracles/scores.py
// writes it.

#include <algorithm>
#include <map>

#include "data/base/json.h"
#include "data/base/unicode.h"
#include "onmt/metrics/metric.h"
#include "onmt/metrics/score_files.h"
#include "onmt/metrics/translation_counts.h"
#include "tests/metrics/score_checks.h"

namespace onmt::test {
namespace {

const std::map<std::string, BleuTokenizer>& tokenizers() {
  static const std::map<std::string, BleuTokenizer> by_name{{"13a", BleuTokenizer::v13a},
                                                            {"zh", BleuTokenizer::zh},
                                                            {"char", BleuTokenizer::character},
                                                            {"none", BleuTokenizer::none}};
  return by_name;
}

Json expected(const char* section) {
  Json items =
      Json::parse(read_file(source_dir() / "tests/fixtures/scores/expected.json")).at(section);
  REQUIRE(items.size() >= 8);
  return items;
}

// Leaves what was printed in the files stdout and stderr.
Json score(const ScoreOptions& options) {
  const std::vector<Json> reports = score_systems(options);
  REQUIRE(reports.size() == 1);
  return reports[0];
}

std::string known_lines(const char* side) {
  std::string text;
  for (const Json& pair : expected("pairs")) text += pair[side].get<std::string>() + '\n';
  return text;
}

bool lacks_spaces(std::string_view reference) {
  TranslationCounts counts;
  counts.add("", reference, BleuTokenizer::zh);
  return counts.lacks_spaces();
}

TEST_CASE("BLEU's tokenizers give sacreBLEU's tokens") {
  for (const Json& known : expected("tokens")) {
    for (const auto& [name, tokenizer] : tokenizers()) {
      CAPTURE(name);
      CHECK(bleu_tokens(known["text"].get<std::string>(), tokenizer) ==
            known[name].get<std::string>());
    }
  }
}

TEST_CASE("BLEU's zh tokenizer sets apart the same characters as sacreBLEU's") {
  const auto is_set_apart = [](UChar32 code) {
    return bleu_tokens('a' + to_utf8(code) + 'a', BleuTokenizer::zh).find(' ') != std::string::npos;
  };
  std::vector<std::vector<UChar32>> ranges;
  for (UChar32 code = 0x80; code < 0x30000; ++code) {
    if (U_IS_SURROGATE(code) || !is_set_apart(code)) continue;
    if (ranges.empty() || ranges.back()[1] != code - 1) ranges.push_back({code, code});
    ranges.back()[1] = code;
  }
  CHECK(Json(ranges).dump() == expected("zh_ranges").dump());
}

TEST_CASE("BLEU and chrF of one line equal sacreBLEU's, even if it is short or empty") {
  for (const Json& pair : expected("pairs")) {
    CAPTURE(pair.dump());
    TranslationCounts counts;
    counts.add(pair["hypothesis"].get<std::string>(), pair["reference"].get<std::string>(),
               BleuTokenizer::v13a);
    const Json& report = pair["report"];
    CHECK_THAT(counts.bleu(), near(report["bleu"]));
    CHECK_THAT(counts.chrf(), near(report["chrf"]));
    CHECK_THAT(counts.brevity_penalty(), near(report["brevity_penalty"]));
    for (std::size_t order = 0; order < 4; ++order)
      CHECK_THAT(counts.precisions()[order], near(report["precisions"][order]));
  }
}

TEST_CASE("the BLEU and chrF counts of a corpus are the sum of its parts' counts") {
  TranslationCounts whole;
  TranslationCounts sum;
  CHECK(sum.bleu() == 0);
  CHECK(sum.chrf() == 0);
  for (const Json& pair : expected("pairs")) {
    TranslationCounts part;
    for (TranslationCounts* counts : {&whole, &part}) {
      counts->add(pair["hypothesis"].get<std::string>(), pair["reference"].get<std::string>(),
                  BleuTokenizer::v13a);
    }
    sum += part;
  }
  CHECK(sum == whole);
}

TEST_CASE("only Chinese or Japanese that is not cut into words lacks spaces for BLEU") {
  CHECK(lacks_spaces("他说明天下雨，所以我们用 GPU 在家里训练模型。"));
  CHECK(lacks_spaces("猫はソファーの上で寝ています。"));
  CHECK_FALSE(lacks_spaces("他 说 明天 下雨 ， 所以 我们 在 家里 训练 模型 。"));
  CHECK_FALSE(lacks_spaces("고양이가 소파에서 자고 있습니다."));
  CHECK_FALSE(lacks_spaces("Donaudampfschifffahrt(多瑙河)"));
  CHECK_FALSE(lacks_spaces(""));
}

TEST_CASE_METHOD(ScratchFolder, "scoring files prints sacreBLEU's figures as one line") {
  write_file("hyp", known_lines("hypothesis"));
  write_file("ref", known_lines("reference"));
  for (const Json& report : expected("reports")) {
    CAPTURE(report.dump());
    check_report(score({.hypotheses = {"hyp"},
                        .references = {"ref"},
                        .tokenizer = tokenizers().at(report["bleu_tokenizer"]),
                        .lowercase = report["lowercase"]}),
                 report);
    CHECK(std::ranges::count(read_file("stdout"), '\n') == 1);
    CHECK(read_file("stderr").empty());
  }
}

TEST_CASE_METHOD(ScratchFolder, "scoring reads standard input, and packed files in any encoding") {
  write_file("hyp", encoded_as("UTF-16LE", known_lines("hypothesis")));
  write_file("ref.gz", gzip(encoded_as("UTF-16LE", known_lines("reference"))));
  const Redirection input(STDIN_FILENO, "hyp", "r");
  check_report(score({.references = {"ref.gz"}, .format = {.encoding = "UTF-16LE"}}),
               expected("reports")[0]);
}

TEST_CASE_METHOD(ScratchFolder, "scoring warns of a tokenizer that does not suit Chinese") {
  write_file("text", "他说明天下雨。\n");
  for (const auto& [name, tokenizer] : tokenizers()) {
    CAPTURE(name);
    score({.hypotheses = {"text"}, .references = {"text"}, .tokenizer = tokenizer});
    const bool has_warned = read_file("stderr").find("use zh") != std::string::npos;
    CHECK(has_warned == (name == "13a" || name == "none"));
  }
}

TEST_CASE_METHOD(ScratchFolder, "scoring refuses files that are missing, empty or unequal") {
  write_file("empty", "");
  write_file("two", "a\nb");
  write_file("four", "a\nb\n\n\n");
  const auto refusal = [](const Path& hypotheses, const Path& references) {
    return error_of([&] { score_files({.hypotheses = {hypotheses}, .references = {references}}); });
  };
  CHECK_THAT(refusal("missing", "two"), ContainsSubstring("hyp: cannot read missing"));
  CHECK_THAT(refusal("two", "missing"), ContainsSubstring("ref: cannot read missing"));
  CHECK_THAT(refusal("two", "four"), ContainsSubstring("two has 2 lines but four has 4"));
  CHECK_THAT(refusal("four", "two"), ContainsSubstring("four has 4 lines but two has 2"));
  CHECK_THAT(refusal("empty", "two"), ContainsSubstring("empty has 0 lines but two has 2"));
  CHECK_THAT(refusal("empty", "empty"), ContainsSubstring("nothing to score"));
  CHECK_THAT(refusal("/dev/stdin", "/dev/stdin"), ContainsSubstring("both standard input"));
}

}  // namespace
}  // namespace onmt::test
