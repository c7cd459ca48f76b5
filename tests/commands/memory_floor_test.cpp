// The floor that a refusal states is enough, and the limit holds just above it. scripts/bench
// floors tries the same on 200 drawn cases.

#include <fmt/format.h>

#include <catch2/generators/catch_generators.hpp>

#include "tests/commands/workspace.h"

namespace onmt::test {
namespace {

// Runs the command at the floor that it states under a limit that is too low.
Outcome run_at_floor(const std::string& command, std::string_view largest_part = "") {
  constexpr std::string_view kWords = "needs at least ";
  const Outcome refused = run(command + memory_limit(180));
  REQUIRE(refused.status == 2);
  REQUIRE_THAT(refused.err, ContainsSubstring(std::string(kWords)) &&
                                ContainsSubstring("shrink " + std::string(largest_part)));
  const std::uint64_t floor =
      std::stoull(refused.err.substr(refused.err.find(kWords) + kWords.size()));
  Outcome outcome = run(fmt::format("{} -memory_limit {}MiB", command, floor));
  CHECK(outcome.peak_bytes <= floor << 20U);
  return outcome;
}

TEST_CASE_METHOD(Workspace, "a large step is in the plan, and no pair is skipped at the floor") {
  const Outcome outcome = run_at_floor(
      train("-hidden_size 8 -heads 1 -transformer_ff 8 -train_steps 1 -threads 1 -accum_count 500"),
      "the batches of a step");
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.err, !ContainsSubstring("skipped"));
}

TEST_CASE_METHOD(Workspace, "validation translates paragraphs at the floor") {
  run_ok(
      "for side in src tgt; do paste -d ' ' - - - - - - - - - - < train.$side | head -n 300 >> "
      "valid.$side; done");
  const Outcome outcome =
      run_at_floor(train("-train_steps 1 -threads 2 -valid_metrics BLEU -valid_beam_size 2"));
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.err,
             ContainsSubstring("validation BLEU") && !ContainsSubstring("did not fit"));
}

TEST_CASE_METHOD(KeptRun, "translation does its work at the floor, and names the largest part") {
  const auto [flags, part] = GENERATE(table<std::string, std::string>(
      {{"-src train.src -threads 16", "the threads' reserve"},
       {"-src train.src -threads 2 -beam_size 400 -n_best 400 -format jsonl", "the search"}}));
  CHECK(run_at_floor("onmt-translate -model model " + flags, part).status == 0);
}

TEST_CASE_METHOD(KeptRun, "the window of a compressed stream is in the plan") {
  write_file("in.xz", xz(read_file("train.src")));
  CHECK_THAT(run("onmt-translate -model model -threads 16 -src in.xz" + memory_limit(180)).err,
             ContainsSubstring("the input's decompressor"));
}

TEST_CASE_METHOD(KeptRun,
                 "a line whose results outgrow the limit is refused, and the others are done") {
  std::string line;
  while (line.size() < 150000) line += "A cat. ";
  write_file("in", line + '\n' + read_file("train.src"));
  const Outcome outcome = run(
      "onmt-translate -model model -src in -threads 1 -n_best 5 -format jsonl" + memory_limit(200));
  CHECK(outcome.status == 1);
  CHECK(outcome.peak_bytes - library_surplus() <= 200U << 20U);
  const auto lines = split_lines(outcome.out);
  CHECK(parse_json(lines.at(0))["status"] == "out_of_memory");
  CHECK(parse_json(lines.back())["status"] == "ok");
}

TEST_CASE_METHOD(KeptRun, "repeated warnings are summarised") {
  const Outcome outcome =
      run("yes 'a b c d e f g' | head -n 150 | onmt-translate -model model -max_input_length 3 "
          "-on_long_line refuse");
  CHECK(split_lines(outcome.err).size() < 25);
  CHECK_THAT(outcome.err,
             ContainsSubstring("that makes 100 lines") && ContainsSubstring("150 lines are over"));
}

TEST_CASE_METHOD(Workspace, "on many cores, threads give way to the longest pair") {
  run_ok(
      "for side in src tgt; do head -n 30 train.$side > a.$side; head -n 300 train.$side | "
      "paste -s -d ' ' >> a.$side; done");
  // LibTorch takes its default number of threads from MKL.
  const Outcome outcome = run_at_floor("export MKL_NUM_THREADS=32 MKL_DYNAMIC=false; " +
                                       train("-transforms -transformer_ff 2048 -train_steps 2"));
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.err,
             ContainsSubstring("threads instead of 32") && !ContainsSubstring("skipped"));
}

TEST_CASE_METHOD(KeptRun, "a phrase table that does not fit is refused within the limit") {
  run_ok("seq 1500000 | sed 's/.*/word& ||| Wort&/' > table");
  const Outcome outcome =
      run("onmt-translate -model model -src train.src -threads 1 -replace_unk "
          "-phrase_table table" +
          memory_limit(200));
  CHECK(outcome.status == 2);
  CHECK(outcome.peak_bytes - library_surplus() <= 200U << 20U);
  CHECK_THAT(outcome.err, ContainsSubstring("phrase_table: table does not fit"));
}

TEST_CASE_METHOD(KeptRun, "a huge max_length that no line reaches refuses no job") {
  CHECK(run_ok("onmt-translate -model model -src train.src -threads 1 -max_length_ratio 0 "
               "-max_length 10000" +
               memory_limit(200))
            .out == read_file("train.tgt"));
}

}  // namespace
}  // namespace onmt::test
