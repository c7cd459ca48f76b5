#include <fmt/format.h>

#include <algorithm>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#include <set>

#include "data/base/text.h"
#include "data/base/unicode.h"
#include "tests/commands/workspace.h"

namespace onmt::test {
namespace {

std::multiset<std::string> plain_ngrams(const std::string& text, std::size_t length) {
  const std::string joined = replace_all(text, " ", "");
  std::multiset<std::string> ngrams;
  for (std::string_view start = joined; count_characters(start) >= length; take_character(start)) {
    std::string_view rest = start;
    for (std::size_t taken = 0; taken < length; ++taken) take_character(rest);
    ngrams.emplace(start.substr(0, start.size() - rest.size()));
  }
  return ngrams;
}

double plain_chrf(const std::string& hypothesis, const std::string& reference) {
  double precision = 0;
  double recall = 0;
  double orders = 0;
  for (std::size_t length = 1; length <= 6; ++length) {
    const auto own = plain_ngrams(hypothesis, length);
    const auto other = plain_ngrams(reference, length);
    if (own.empty() || other.empty()) break;
    Tokens shared;
    std::ranges::set_intersection(own, other, std::back_inserter(shared));
    precision += static_cast<double>(shared.size()) / static_cast<double>(own.size());
    recall += static_cast<double>(shared.size()) / static_cast<double>(other.size());
    ++orders;
  }
  return precision == 0 ? 0 : 5 * precision * recall / ((4 * precision) + recall) / orders;
}

std::vector<Json> plainly_ranked(const Json& hypotheses) {
  std::vector<std::pair<double, Json>> ranked;
  for (const Json& own : hypotheses) {
    double sum = 0;
    for (const Json& other : hypotheses) {
      if (&other != &own) sum += plain_chrf(own["text"], other["text"]);
    }
    // Rounded, so that the order of the sum does not part equal texts.
    ranked.emplace_back(-std::round(sum * 1e9), own);
  }
  std::ranges::stable_sort(ranked, {}, [](const auto& each) { return each.first; });
  std::vector<Json> result;
  result.reserve(ranked.size());
  for (const auto& each : ranked) result.push_back(each.second);
  return result;
}

std::vector<Json> hypotheses_by_line(const std::string& flags) {
  std::vector<Json> lines;
  for (const std::string& line :
       split_lines(run_ok("onmt-translate -model model -threads 1 -format jsonl " + flags).out))
    lines.push_back(Json::parse(line)["hypotheses"]);
  return lines;
}

// The kept model is unsure of these, since it knows only four sentences.
void write_unseen_lines() {
  Tokens words = split_tokens(replace_all(read_file("train.src"), "\n", " "));
  std::string text;
  for (std::size_t line = 0; line < 12; ++line) {
    for (std::size_t word = 0; word < 3; ++word)
      text += words[((line * 5) + (word * 3)) % words.size()] + ' ';
    text += '\n';
  }
  write_file("unseen", text);
}

constexpr const char* kWideSampling =
    " -random_sampling_topk -1 -random_sampling_temp 2 -seed 1 -beam_size 8";

TEST_CASE_METHOD(KeptRun,
                 "MBR gives the hypotheses of highest mean chrF, each with all its own data") {
  write_unseen_lines();
  const std::string search =
      GENERATE(" -beam_size 8", " -beam_size 8 -beam_rule transformers", kWideSampling);
  CAPTURE(search);
  const std::string flags = "-src unseen -report_align -replace_unk" + search;
  const std::vector<Json> all = hypotheses_by_line(flags + " -n_best 8");
  const std::vector<Json> chosen = hypotheses_by_line(flags + " -n_best 3 -mbr chrf");
  REQUIRE(chosen.size() == 12);
  int changed = 0;
  for (std::size_t line = 0; line < chosen.size(); ++line) {
    const std::vector<Json> ranked = plainly_ranked(all.at(line));
    CHECK(chosen[line].dump() == Json{ranked.at(0), ranked.at(1), ranked.at(2)}.dump());
    if (ranked[0]["text"] != all[line][0]["text"]) ++changed;
  }
  CHECK(changed > 0);
}

TEST_CASE_METHOD(KeptRun, "MBR chooses for each sentence of a split line, and keeps that order") {
  write_unseen_lines();
  run_ok("sed 's/^/The /; s/ $/./' unseen > single && paste -d ' ' - - < single > double");
  const std::string flags = " -mbr chrf -beam_size 6 -n_best 4 -split_sentences";
  const std::vector<Json> singles = hypotheses_by_line("-src single" + flags);
  const std::vector<Json> doubles = hypotheses_by_line("-src double" + flags);
  REQUIRE(doubles.size() == 6);
  int unlike_scores = 0;
  for (std::size_t line = 0; line < doubles.size(); ++line) {
    for (std::size_t rank = 0; rank < 4; ++rank) {
      Tokens joined = singles.at(2 * line).at(rank)["tokens"];
      for (const Json& token : singles.at((2 * line) + 1).at(rank)["tokens"])
        joined.push_back(token);
      CHECK(doubles[line].at(rank)["tokens"].get<Tokens>() == joined);
      if (doubles[line][rank]["score"] > doubles[line][0]["score"]) ++unlike_scores;
    }
  }
  CHECK(unlike_scores > 0);
}

TEST_CASE_METHOD(KeptRun, "a job with MBR resumes to the same output, and only with MBR") {
  write_unseen_lines();
  const std::string job =
      std::string("onmt-translate -model model -src unseen -output out -resume") + kWideSampling;
  run_ok(job + " -mbr chrf");
  const std::string whole = read_file("out");
  run_ok("head -n 5 out > start && mv start out");
  const Outcome other = run(job);
  CHECK(other.status == 2);
  CHECK_THAT(other.err, ContainsSubstring("mbr"));
  run_ok(job + " -mbr chrf -batch_size 1");
  CHECK(read_file("out") == whole);
}

TEST_CASE_METHOD(KeptRun, "MBR warns when it has nothing to choose from") {
  for (const char* flags : {"-beam_size 1", "-score_only -tgt train.tgt"}) {
    CHECK_THAT(
        run_ok(fmt::format("onmt-translate -model model -src train.src -mbr chrf {}", flags)).err,
        ContainsSubstring("mbr has no effect"));
  }
}

}  // namespace
}  // namespace onmt::test
