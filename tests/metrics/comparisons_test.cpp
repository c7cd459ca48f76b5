// tests/fixtures/scores/comparisons.json holds the results of sacreBLEU and NumPy.
// scripts/oracles/scores.py writes it.

#include <fmt/format.h>

#include "onmt/formats/command_options.h"
#include "onmt/metrics/bootstrap.h"
#include "onmt/metrics/edit_rate.h"
#include "onmt/metrics/mbr.h"
#include "tests/metrics/score_checks.h"
#include "tests/support/recipes.h"

namespace onmt::test {
namespace {

Json recorded(const char* section) {
  Json items =
      Json::parse(read_file(source_dir() / "tests/fixtures/scores/comparisons.json")).at(section);
  REQUIRE(items.size() >= 5);
  return items;
}

// Has the systems old, near and far, and the references ref0 to ref2.
struct ComparedFiles : ScratchFolder {
  ComparedFiles() {
    for (const Json& file : recorded("files")) {
      std::string text;
      for (const Json& line : file["lines"]) text += line.get<std::string>() + '\n';
      write_file(file["name"].get<std::string>(), text);
    }
  }
};

std::vector<Json> score_with(std::string_view flags) {
  return score_systems(score_options(parse_flags(Command::score, flags)));
}

std::string refusal_of(std::string_view flags) {
  return error_of([&] { score_with(flags); });
}

TEST_CASE_METHOD(ComparedFiles, "several systems get sacreBLEU's scores, intervals and p-values") {
  const Json theirs = recorded("comparisons");
  std::size_t next = 0;
  for (const char* references : {"ref0", "ref0 ref1", "ref0 ref1 ref2"}) {
    CAPTURE(references);
    for (const Json& ours : score_with(fmt::format("-ter -hyp old near far -ref {}", references)))
      check_report(ours, theirs.at(next++));
  }
  CHECK(next == theirs.size());
}

TEST_CASE_METHOD(ComparedFiles,
                 "scoring resamples one system on request, and several unless told not to") {
  Json alone = recorded("comparisons")[0];
  alone.erase("hyp");
  check_report(score_with("-ter -confidence -hyp old -ref ref0").at(0), alone);
  const Json second = score_with("-confidence false -hyp old near -ref ref0").at(1);
  CHECK(second["hyp"] == "near");
  for (const char* key : {"confidence", "p_values", "ter"}) CHECK_FALSE(second.contains(key));
  CHECK_THAT(second["signatures"].dump(), !ContainsSubstring("bs:"));
}

TEST_CASE_METHOD(ComparedFiles, "scoring warns that the p-value of equal systems means nothing") {
  score_with("-hyp old near -ref ref0");
  CHECK(read_file("stderr").empty());
  const Redirection input(STDIN_FILENO, "old", "r");
  score_with("-hyp old - -ref ref0");
  CHECK_THAT(read_file("stderr"), ContainsSubstring("old and - have the same bleu, chrf"));
}

TEST_CASE_METHOD(ComparedFiles, "scoring names the one of several files that is at fault") {
  write_file("short", "a\n");
  for (const char* flags : {"-hyp old short near -ref ref0", "-hyp old -ref ref0 short ref1"})
    CHECK_THAT(refusal_of(flags), ContainsSubstring("short has 1 lines but ref0 has 57"));
  CHECK_THAT(refusal_of("-hyp old -ref ref0 lost"), ContainsSubstring("ref: cannot read lost"));
  CHECK_THAT(refusal_of("-hyp - - -ref ref0"), ContainsSubstring("hyp names standard input twice"));
  CHECK_THAT(refusal_of("-hyp -ref ref0"), ContainsSubstring("-hyp needs a value"));
}

TEST_CASE_METHOD(ScratchFolder, "scored files may have names that look like lists or numbers") {
  for (const char* name : {"[a,b]", "1", "1.0"}) write_file(name, "text\n");
  CHECK(score_with("-hyp [a,b] -ref 1").size() == 1);
  CHECK(score_with("-hyp 1 -hyp 1.0 -ref 1").size() == 2);
  CHECK(score_with("-hyp 1 -hyp 1 -ref 1").size() == 1);
}

TEST_CASE("TER counts sacreBLEU's edits, also at the limits of its search") {
  for (const Json& known : recorded("edits")) {
    CAPTURE(known.dump());
    CHECK(count_edits(known[0].get<std::string>(), known[1].get<std::string>()) ==
          known[2].get<std::int64_t>());
  }
}

TEST_CASE_METHOD(ScratchFolder, "TER takes a line of 10,000 words, and refuses a longer one") {
  std::string words;
  for (int word = 1; word < 10'000; ++word) words += fmt::format("w{} ", word);
  write_file("ref", words + "last\n");
  write_file("hyp", words + "other\n");
  CHECK_THAT(score_with("-ter -hyp hyp -ref ref").at(0)["ter"].get<double>(), near(0.01));
  write_file("hyp", words + "two more\n");
  CHECK_THAT(refusal_of("-ter -hyp hyp -ref ref"),
             ContainsSubstring("hyp:1: the line has 10001 words"));
  CHECK(score_with("-hyp hyp -ref ref").at(0)["hyp_length"] == 10'001);
}

TEST_CASE_METHOD(ScratchFolder,
                 "TER against blank references is 100, or 0 for blank translations") {
  write_file("blank", "\n");
  write_file("text", "a b\n");
  CHECK(score_with("-ter -hyp text -ref blank").at(0)["ter"] == 100);
  CHECK(score_with("-ter -hyp blank -ref blank").at(0)["ter"] == 0);
}

TEST_CASE_METHOD(ScratchFolder, "scoring warns that TER does not suit Chinese without spaces") {
  write_file("text", "他说明天下雨。\n");
  score_with("-ter -bleu_tokenizer zh -hyp text -ref text");
  CHECK_THAT(read_file("stderr"), ContainsSubstring("TER means little"));
}

TEST_CASE("resampling draws NumPy's numbers") {
  for (const Json& known : recorded("draws")) {
    LineDraws draws;
    for (const Json& number : known["numbers"])
      CHECK(draws.below(known["bound"].get<std::uint32_t>()) == number.get<std::uint32_t>());
  }
}

TEST_CASE("MBR's mean chrF is that of sacreBLEU's sentence scores") {
  for (const Json& known : recorded("mbr")) {
    CAPTURE(known.dump());
    const std::vector<double> means = mean_chrf_against_others(known["texts"].get<Tokens>());
    for (std::size_t text = 0; text < known["means"].size(); ++text)
      CHECK_THAT(means.at(text), near(known["means"][text]));
  }
}

TEST_CASE("MBR keeps the order of texts that chrF cannot tell apart") {
  using Order = std::vector<std::size_t>;
  CHECK(rank_by_mean_chrf(Tokens{"xyz", "a cat", "a hat", "ac at", "a cat"}) ==
        Order{1, 3, 4, 2, 0});
  CHECK(rank_by_mean_chrf(Tokens{"", "", "a"}) == Order{0, 1, 2});
}

}  // namespace
}  // namespace onmt::test
